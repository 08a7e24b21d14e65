#pragma once

#include <deque>
#include <vector>

#include "core/api/inspection.h"
#include "core/graph/graph.h"

namespace tenon::core {

// A prepared model in the structs of tenon.h. They point into the model and into this.
class Description {
 public:
  explicit Description(const Model& model);

  std::vector<TenonPort> inputs;
  std::vector<TenonPort> outputs;
  std::vector<TenonStep> steps;
  std::vector<TenonOperands> operands;
  std::vector<TenonFusion> fusions;
  std::vector<TenonEntry> metadata;
  std::vector<TenonEntry> properties;

 private:
  TenonPort Describe(const Port& port, const Tensor& inferred);
  TenonTensors Describe(const std::vector<Value*>& values);
  void AddSteps(const Graph& graph, int depth);
  void AddStep(const Node& node, int depth);

  std::deque<Dims> dims_;
  std::vector<std::vector<const char*>> dim_names_;
  std::vector<std::vector<TenonEntry>> refusals_;
  std::vector<std::vector<const TenonTensor*>> operands_;
};

}  // namespace tenon::core
