#pragma once

#include <string>
#include <vector>

#include "drop_in/environment.h"
#include "drop_in/key_values.h"

namespace tenon::drop_in {

// A Tenon provider whose kernels are custom operators that were written for ONNX Runtime.
class CustomOpProvider {
 public:
  // Takes the operators that the options have now. They must outlive this object.
  CustomOpProvider(std::string name, const OrtSessionOptions& options, OrtLogger logger);
  CustomOpProvider(const CustomOpProvider&) = delete;
  CustomOpProvider& operator=(const CustomOpProvider&) = delete;

  const TenonProviderDef& table() const { return table_; }
  const OrtLogger& logger() const { return logger_; }
  const Settings& config() const { return config_; }

  // Several operators may have one name and different types. This returns the first that fits the
  // node, or fails with the reason why the last one does not.
  const OrtCustomOp& Choose(const TenonNode& node) const;

 private:
  struct Operator {
    std::string domain;
    const OrtCustomOp* definition;
  };

  std::string name_;
  OrtLogger logger_;
  Settings config_;
  std::vector<Operator> operators_;
  std::vector<TenonKernelDef> kernels_;  // One for each operator.
  TenonProviderDef table_;
};

}  // namespace tenon::drop_in

// For Tenon's Python package: loads a library of custom operators, which stays loaded, and returns
// a provider with them. On failure it returns null, and writes the reason into `problem`.
extern "C" TENON_EXPORT const TenonProviderDef* TenonLoadOrtOperators(const char* path,
                                                                      char* problem,
                                                                      size_t room) noexcept;
