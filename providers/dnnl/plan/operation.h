// An Operation describes a primitive that has not been created yet. It stays pending until its
// result is needed, so that the elementwise nodes after it can join it as post-ops.
//
// For Relu(Conv(x, w) + b), Conv's translation returns an Operation. Add and Relu each append a
// Function to its `post_ops`, and Builder::Finish then creates one primitive for all three nodes.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "providers/dnnl/plan/tensor.h"

namespace tenon::onednn {

using dnnl::algorithm;
using Descriptor = dnnl::primitive_desc_base;

inline constexpr dnnl::prop_kind kInference = dnnl::prop_kind::forward_inference;

// An elementwise function: one of oneDNN's eltwise algorithms or, if it has an operand, one of the
// binary algorithms.
struct Function {
  algorithm kind;
  float alpha = 0;
  float beta = 0;
  std::optional<Tensor> operand{};
};

// An input of an operation.
struct Argument {
  enum class LayoutPolicy : uint8_t {
    kOwn,      // Keep the tensor's layout, if that is a standard one and has a fast kernel.
    kStrided,  // Like kOwn, but also accept the axes in any order.
    kAny,      // Let the primitive choose.
    kFixed,    // Keep the tensor's layout in every case.
  };

  int role;  // Such as DNNL_ARG_SRC.
  Tensor tensor;
  LayoutPolicy policy = LayoutPolicy::kOwn;
  DataType type = tensor.type();  // The tensor is converted if it has another type.
};

// One candidate set of layouts, for which Operation::describe makes a primitive descriptor.
struct Request {
  // The layout of an argument, or the empty layout if the operation has no such argument.
  Layout operator[](size_t index) const { return index < inputs.size() ? inputs[index] : Layout(); }

  const dnnl::engine& engine;
  std::vector<Layout> inputs;
  Layout result;
  dnnl::primitive_attr attributes;
};

// Which operands the binary post-ops of a primitive may have. oneDNN accepts more than these, but
// misreads some operands that broadcast to a result with axes of size 1. As of oneDNN 3.13, its AMX
// products also misread a single matrix that is broadcast over a batch.
enum class PostOps : uint8_t {
  kNone,        // The primitive takes no post-ops at all.
  kWhole,       // One value, or one for each element of the result.
  kPerChannel,  // As kWhole, or one value for each channel.
  kNoMatrix,    // Any operand, except a single matrix that is broadcast over a batch.
  kAny,
};

struct Operation {
  Dims dims;  // The shape of the primitive's result.
  DataType type;
  std::vector<Argument> arguments;
  // Makes the primitive descriptor. Throws dnnl::error if oneDNN has no such primitive.
  std::function<Descriptor(Request&)> describe;
  PostOps post_op_support = PostOps::kNone;
  // For bounds.h: each result is at most a sum of this many terms, plus the bias, where a term is
  // the product of one element of each argument. 0 means that no bound is known.
  int64_t sum_terms = 0;
  // A concatenation counts as tuned, since even its reference implementation uses fast reorders.
  bool is_concat = false;
  std::optional<Layout> preferred{};  // The layout to try first for the result.
  std::vector<Function> post_ops{};
  Dims shape = dims;  // The shape that the result is given afterwards.
};

// The value of a node: a finished tensor, or an operation that is still pending.
using Result = std::variant<Tensor, Operation>;

inline Dims ShapeOf(const Result& result) {
  const auto* tensor = std::get_if<Tensor>(&result);
  return tensor != nullptr ? tensor->shape() : std::get<Operation>(result).shape;
}

}  // namespace tenon::onednn
