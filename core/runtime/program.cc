#include "core/runtime/program.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace tenon::core {
namespace {

bool DecidesShapes(const Node& node, const Value* value) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == value && node.rule->is_shape_input(i)) return true;
  }
  return std::ranges::any_of(node.parts,
                             [&](const Node& part) { return DecidesShapes(part, value); });
}

// The inputs that die here, and that the kernel may overwrite at every position where they stand.
uint32_t ReusableInputs(const Step& step, size_t index) {
  const Value* output = step.node->output(index);
  const std::vector<Value*>& inputs = step.node->inputs;
  const auto allowed = [&](size_t i) {
    return i < 32 && ((step.kernel.in_place()[index] >> i) & 1) != 0;
  };
  uint32_t mask = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!allowed(i) || inputs[i] == nullptr || output == nullptr) continue;
    bool safe = inputs[i]->device == output->device &&
                std::ranges::count(step.releases, inputs[i]->slot) != 0;
    for (size_t j = 0; j < inputs.size(); ++j) {
      safe = safe && (inputs[j] != inputs[i] || allowed(j));
    }
    if (safe) mask |= 1U << i;
  }
  return mask;
}

// Releases each of a block's own values after its last reader. A branch only borrows outer ones.
void PlanReleases(Block& block, const std::vector<const Value*>& own) {
  std::unordered_set<const Value*> alive(own.begin(), own.end());
  for (const Value* output : block.graph->outputs) {
    if (alive.erase(output) != 0) block.own_outputs.push_back(output->slot);
  }
  for (Step& step : block.steps | std::views::reverse) {
    const auto release = [&](const Value* value) {
      if (alive.erase(value) != 0) step.releases.push_back(value->slot);
    };
    ForEachRead(*step.node, release);
    std::ranges::for_each(step.node->outputs, release);
    for (size_t i = 0; i < step.reusable.size(); ++i) step.reusable[i] = ReusableInputs(step, i);
  }
}

}  // namespace

Program::Program(Model& model, bool lent) : lent_(lent) {
  for (Value& value : model.values()) {
    if (value.readers == 0) value.tensor.Detach();
  }
  std::vector<const Value*> inputs;
  for (Port& input : model.inputs) {
    Slot(input.value);
    inputs.push_back(input.value);
    if (input.has_default() && input.fallback.memory() != Memory::kHeap) {
      input.fallback.CopyToHeap();
    }
  }
  main_ = Plan(model.graph, std::move(inputs));
  results_.assign(slots_.size(), -1);
  for (size_t i = 0; i < model.graph.outputs.size(); ++i) {
    MarkResult(model.graph, model.graph.outputs[i], static_cast<int>(i));
  }
}

Block Program::Plan(Graph& graph, std::vector<const Value*> own) {
  Block block = {&graph};
  for (Node& node : graph.nodes) {
    Step step = {&node, step_count_, step_count_ + part_count_};
    ++step_count_;
    part_count_ += node.parts.size();
    AssignSlots(node);
    AtNode(node, [&] { Prepare(step); });
    node.note = step.kernel.note();
    for (Graph& branch : node.branches) {
      for (Value* input : branch.inputs) Slot(input);
      step.branches.push_back(Plan(branch, {branch.inputs.begin(), branch.inputs.end()}));
    }
    for (const Value* output : node.outputs) {
      if (output == nullptr) continue;
      own.push_back(output);
      homes_[output->slot] = &graph;
    }
    block.steps.push_back(std::move(step));
  }
  for (Value* output : graph.outputs) Read(output, /*needs_data=*/true);
  PlanReleases(block, own);
  return block;
}

void Program::Prepare(Step& step) {
  const Node& node = *step.node;
  std::vector<const Tensor*> packed;
  if (node.provider != nullptr) {
    const BoundNode bound(node);
    Call call(*node.provider, &bound);
    call.packed = &packed_;
    step.kernel = node.provider->Prepare(call);
    packed = std::move(call.packed_inputs);
  }
  for (Value* input : node.inputs) {
    if (input == nullptr) continue;
    Read(input, std::ranges::count(packed, &input->tensor) == 0 ||
                    std::ranges::count(node.inputs, input) > 1 || DecidesShapes(node, input));
  }
}

void Program::AssignSlots(const Node& node) {
  for (const std::vector<Value*>* operands : {&node.inputs, &node.outputs}) {
    for (Value* value : *operands) {
      if (value != nullptr) Slot(value);
    }
  }
  for (const Node& part : node.parts) AssignSlots(part);
}

Tensor& Program::Slot(Value* value) {
  if (value->slot < 0) {
    value->slot = static_cast<int>(slots_.size());
    slots_.emplace_back(value->tensor).Detach();
    homes_.push_back(nullptr);
  }
  return slots_[value->slot];
}

// Keeps a constant for the runs if this reader needs that, and frees it after its last reader, so
// that weights and their packed forms are not all in memory together.
void Program::Read(Value* value, bool needs_data) {
  Tensor& slot = Slot(value);
  if (!value->is_constant()) return;
  Tensor& constant = value->tensor;
  if (needs_data && slot.data() == nullptr) {
    if (value->device != nullptr) {
      slot.Attach(value->device->Allocate(constant.bytes(), nullptr));
      value->device->Upload(constant, slot, nullptr);
    } else {
      if (constant.memory() != Memory::kHeap && !(lent_ && constant.is_aligned())) {
        constant.CopyToHeap();
      }
      slot.Attach(constant.storage());
    }
  }
  if (--value->readers == 0) constant.Detach();
}

// Follows a result back through views and into branches, but never out of the graph at hand: a
// value from outside a branch is alive even if the other branch makes the result.
void Program::MarkResult(const Graph& graph, const Value* value, int output) {
  while (homes_[value->slot] == &graph && results_[value->slot] < 0) {
    const Node& node = *value->producer;
    results_[value->slot] = output;
    for (const Graph& branch : node.branches) {
      if (!node.Is("If")) continue;
      const auto position = std::ranges::find(node.outputs, value) - node.outputs.begin();
      MarkResult(branch, branch.outputs[position], output);
    }
    if (node.rule->trait != Trait::kView || node.provider != nullptr) return;
    value = node.input(0);
  }
}

}  // namespace tenon::core
