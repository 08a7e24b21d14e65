#pragma once

#include <deque>
#include <vector>

#include "core/graph/graph.h"
#include "tenon/tenon.h"

namespace tenon::core {

// A prepared model in the structs of tenon.h. They point into the model and into this.
class Description {
 public:
  explicit Description(const Model& model);

  std::vector<TenonPort> inputs;
  std::vector<TenonPort> outputs;
  std::vector<TenonStep> steps;
  std::vector<TenonEntry> metadata;
  std::vector<TenonEntry> properties;

 private:
  TenonPort Describe(const Port& port, const Tensor& inferred);
  void AddSteps(const Graph& graph, int depth);
  void AddStep(const Node& node, int depth);

  std::deque<Dims> dims_;
  std::deque<std::vector<const char*>> dim_names_;
  std::deque<std::vector<TenonEntry>> refusals_;
};

}  // namespace tenon::core
