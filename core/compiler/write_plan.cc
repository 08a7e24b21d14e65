#include "core/compiler/write_plan.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "core/compiler/passes/placement.h"

namespace tenon::core {
namespace {

class PlanWriter {
 public:
  PlanWriter(Plan& plan, const Providers& providers) : plan_(plan), providers_(providers) {}

  Block WriteBlock(const Graph& graph) {
    Block block = {.inputs = IdsOf(graph.inputs), .declared_outputs = graph.declared_outputs};
    block.steps.reserve(graph.nodes.size());
    for (const Node& node : graph.nodes) block.steps.push_back(WriteStep(node));
    block.outputs = IdsOf(graph.outputs);
    PlanReleases(graph, block);
    return block;
  }

  // Follows an output of the model back through views and into branches, and marks the values whose
  // memory it is. This never leaves `graph`: a value from outside a branch stays alive even if the
  // other branch makes the result.
  void MarkResult(const Graph& graph, const Value* value, int output) {
    while (value->graph == &graph && value->producer != nullptr) {
      int& result = plan_.values[IdOf(value)].result;
      if (result >= 0) return;
      result = output;
      const Node& node = *value->producer;
      if (node.Has(kSelectsBranch)) {
        const auto position = std::ranges::find(node.outputs, value) - node.outputs.begin();
        for (const Graph& branch : node.branches) {
          MarkResult(branch, branch.outputs[position], output);
        }
      }
      if (!node.Has(kView) || node.provider != nullptr) return;
      value = node.input(0);
    }
  }

 private:
  ValueId IdOf(const Value* value) {
    if (value == nullptr) return kNoValue;
    const auto [entry, is_new] = ids_.emplace(value, plan_.values.size());
    if (is_new) {
      plan_.values.push_back({value->name, value->tensor, providers_.PositionOf(value->device)});
      homes_.push_back(value->graph);
    }
    return static_cast<ValueId>(entry->second);
  }

  std::vector<ValueId> IdsOf(const std::vector<Value*>& values) {
    std::vector<ValueId> ids;
    ids.reserve(values.size());
    for (const Value* value : values) ids.push_back(IdOf(value));
    return ids;
  }

  Step WriteStep(const Node& node) {
    Step step;
    static_cast<Operation&>(step) = node;
    step.provider = providers_.PositionOf(node.provider);
    step.inputs = IdsOf(node.inputs);
    step.outputs = IdsOf(node.outputs);
    for (const Node& part : node.parts) step.body.push_back(WriteStep(part));
    for (const Graph& branch : node.branches) step.branches.push_back(WriteBlock(branch));
    ForEachRead(node, [&](const Value* value) { step.reads.push_back(IdOf(value)); });
    step.refusals = node.refusals;
    return step;
  }

  // A block releases each of its own values after the last step that reads it. A branch only
  // borrows the values of outer blocks.
  void PlanReleases(const Graph& graph, Block& block) {
    const auto take = [&](ValueId value, std::vector<ValueId>& list) {
      if (value == kNoValue || homes_[value] != &graph) return;
      homes_[value] = nullptr;
      list.push_back(value);
    };
    for (const ValueId output : block.outputs) take(output, block.own_outputs);
    for (Step& step : block.steps | std::views::reverse) {
      for (const ValueId value : step.reads) take(value, step.releases);
      for (const ValueId value : step.outputs) take(value, step.releases);
    }
  }

  Plan& plan_;
  const Providers& providers_;
  std::unordered_map<const void*, size_t> ids_;
  // For each value, the graph that has yet to release it. Null for constants and inside bodies.
  std::vector<const Graph*> homes_;
};

}  // namespace

Plan WritePlan(Model& model, const Providers& providers) {
  Plan plan;
  static_cast<Interface&>(plan) = std::move(static_cast<Interface&>(model));
  PlanWriter writer(plan, providers);
  const Graph& main = model.graph;
  plan.main = writer.WriteBlock(main);
  for (size_t i = 0; i < main.inputs.size(); ++i) {
    plan.inputs[i].device = providers.PositionOf(DeviceThatReads(main.inputs[i]));
    plan.inputs[i].fallback.set_name("");  // The name points into the model.
  }
  for (size_t i = 0; i < main.outputs.size(); ++i) {
    plan.outputs[i].device = providers.PositionOf(DeviceThatMakes(main.outputs[i]));
    writer.MarkResult(main, main.outputs[i], static_cast<int>(i));
  }
  return plan;
}

}  // namespace tenon::core
