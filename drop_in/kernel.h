// One node's instance of a custom operator, and what ONNX Runtime's API lets it ask.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "drop_in/custom_op_provider.h"
#include "drop_in/type_info.h"
#include "drop_in/values.h"

// A number or a string has rank 0, and a list has rank 1.
struct OrtOpAttr {
  std::string name;
  OrtValue value;
};

// A copy of the node, since kernels keep this and ask it again while they compute.
struct OrtKernelInfo {
  struct Operand {
    std::string name;
    OrtTypeInfo type;
    std::optional<OrtValue> constant{};
  };

  const tenon::drop_in::CustomOpProvider* provider;
  std::string name;
  std::string domain;
  std::string op;
  std::vector<OrtOpAttr> attributes{};
  std::vector<Operand> inputs{};
  std::vector<Operand> outputs{};
};

namespace tenon::drop_in {

OrtKernelInfo DescribeNode(const CustomOpProvider& provider, const TenonCall& call);

// The type that an operator's own inference gives an output, or kUndefined.
ElementType InferredType(const OrtCustomOp& op, const TenonNode& node, size_t output);

class CustomKernel {
 public:
  CustomKernel(const CustomOpProvider& provider, const TenonCall& call);
  CustomKernel(const CustomKernel&) = delete;
  CustomKernel& operator=(const CustomKernel&) = delete;
  ~CustomKernel();

  void Compute(const TenonCall& call) const;

 private:
  // Whether the operator has the functions that return a status. The older ones throw.
  bool returns_status() const { return op_.version >= 16 && op_.KernelCompute == nullptr; }

  const OrtCustomOp& op_;
  OrtKernelInfo info_;
  void* state_ = nullptr;
};

}  // namespace tenon::drop_in
