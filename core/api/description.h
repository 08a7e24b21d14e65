#pragma once

#include <deque>
#include <vector>

#include "core/api/inspection.h"
#include "core/executor/program.h"

namespace tenon::core {

// Describes a program in the structs of tenon.h. Their pointers lead into the program and into this
// object, so both must stay alive.
class Description {
 public:
  explicit Description(const Program& program);

  std::vector<TenonPort> inputs;
  std::vector<TenonPort> outputs;
  std::vector<TenonStep> steps;
  std::vector<TenonOperands> operands;
  std::vector<TenonFusion> fusions;
  std::vector<TenonEntry> metadata;
  std::vector<TenonEntry> properties;

 private:
  TenonPort Describe(const Port& port, const Tensor& inferred);
  TenonTensors Describe(const std::vector<ValueId>& values);
  const Tensor& TensorOf(ValueId value) const;
  void AddSteps(const PreparedBlock& block, int depth);
  void AddStep(const Step& step, int depth, const char* provider, const char* note);

  const Program& program_;
  const Plan& plan_;
  std::deque<TenonOperands> graphs_;
  std::deque<Dims> dims_;
  std::vector<std::vector<const char*>> dim_names_;
  std::vector<std::vector<TenonEntry>> refusals_;
  std::vector<std::vector<const TenonTensor*>> operands_;
};

}  // namespace tenon::core
