#include "providers/opencl/schedule.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <tenon/subgraph.hpp>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "providers/opencl/kernels.h"
#include "providers/opencl/program/source.h"
#include "providers/opencl/program/templates.h"

namespace tenon::opencl {
namespace {

// OpenCL guarantees a kernel 1,024 bytes of parameters, and each operand of an epilogue takes 80.
constexpr size_t kMaxOperands = 7;
constexpr size_t kMaxSteps = 32;

using Value = const TenonTensor*;

// A task that is still open: more elementwise nodes may join its epilogue.
struct Chain {
  Task task;
  std::vector<EpilogueStep> steps{};
  // Set if the producer only copies its node's first input, whose type may differ from the
  // output's.
  std::optional<ElementType> source_type{};
};

class Scheduler {
 public:
  Scheduler(const NodeView& subgraph, const ScheduleSettings& settings)
      : subgraph_(subgraph),
        edges_(subgraph),
        settings_(settings),
        storage_(settings.input_storage) {
    for (size_t i = 0; i < subgraph.input_count(); ++i) slots_[subgraph.input(i).get()] = i;
    for (size_t i = 0; i < subgraph.output_count(); ++i) {
      storage_.push_back(subgraph.output(i).type());
    }
  }

  Schedule Finish() && {
    for (size_t i = 0; i < subgraph_.body_count(); ++i) {
      std::visit([&](auto&& form) { Add(i, std::forward<decltype(form)>(form)); },
                 Translate(subgraph_.body(i), settings_.tiles));
    }
    PlanReleases();
    schedule_.slot_count = storage_.size();
    return std::move(schedule_);
  }

 private:
  void Add(size_t index, std::vector<Producer> producers) {
    for (size_t i = 0; i < producers.size(); ++i) {
      KeepOpenOrClose(subgraph_.body(index).output(i), {{{index, i}, std::move(producers[i])}});
    }
  }

  void Add(size_t index, View /*view*/) {
    const NodeView node = subgraph_.body(index);
    const TensorView output = node.output(0);
    if (auto open = open_.extract(node.input(0).get())) {
      KeepOpenOrClose(output, std::move(open.mapped()));
    } else if (edges_.OutputIndex(output)) {
      const auto in_order = [](const NodeView&) { return Walk(); };
      KeepOpenOrClose(output, {{{index, 0}, Copy(settings_.tiles, 0, 0, in_order)}});
    } else {
      slots_[output.get()] = SlotOf(node.input(0));
    }
  }

  void Add(size_t index, const Function& function) {
    const NodeView node = subgraph_.body(index);
    const std::optional<size_t> side = ChainedInput(index, function);
    const Value chained = node.input(side.value_or(0)).get();
    Chain chain = side ? std::move(open_.extract(chained).mapped())
                       : Chain{{{index, 0}, BroadcastingCopy(settings_.tiles)}};
    if (!side) chain.source_type = node.input(0).type();
    EpilogueStep step = {function.expression, node.output(0).type()};
    for (size_t i = 0; i < node.input_count(); ++i) {
      if (!node.input(i) || node.input(i).get() == chained) {
        step.inputs.push_back(kUndefined);
        continue;
      }
      const Slot slot = SlotOf(node.input(i));
      step.inputs.push_back(storage_[slot]);
      chain.task.operands.push_back({{index, i}, slot, function.has_channels && i > 0});
    }
    chain.steps.push_back(std::move(step));
    KeepOpenOrClose(node.output(0), std::move(chain));
  }

  // The input whose open chain an elementwise node joins, if there is any. Prefers an input for
  // which the fusion is certain, and otherwise records an assumption.
  std::optional<size_t> ChainedInput(size_t index, const Function& function) {
    const NodeView node = subgraph_.body(index);
    std::optional<size_t> possible;
    for (size_t i = 0; i < (function.has_channels ? 1 : node.input_count()); ++i) {
      const auto open = open_.find(node.input(i).get());
      if (open == open_.end()) continue;
      const Chain& chain = open->second;
      if (chain.steps.size() == kMaxSteps ||
          chain.task.operands.size() + node.input_count() - 1 > kMaxOperands) {
        continue;
      }
      const Fusion fusion = edges_.MayFuse(node, i);
      if (fusion == Fusion::kYes) return i;
      if (fusion == Fusion::kIfSameCount && !possible) possible = i;
    }
    if (!possible || !settings_.may_assume) return std::nullopt;
    schedule_.assumptions.push_back({index, *possible});
    return possible;
  }

  // Keeps a chain open if its result has a single reader, which may join it. Otherwise closes it.
  void KeepOpenOrClose(TensorView result, Chain chain) {
    if (!result) return;
    BindInputs(chain);
    if (edges_.IsPrivate(result)) {
      open_.emplace(result.get(), std::move(chain));
    } else {
      Close(result, std::move(chain));
    }
  }

  // Finds the slots that a new chain's producer reads. This closes the chains that compute them, so
  // that closing one chain never has to close another.
  void BindInputs(Chain& chain) {
    Task& task = chain.task;
    if (!task.kernels.empty()) return;
    const NodeView node = subgraph_.body(task.origin.node);
    for (const Template& kernel : task.producer.templates) {
      std::vector<Slot> inputs;
      for (const size_t index : kernel.inputs) {
        if (node.input(index)) inputs.push_back(SlotOf(node.input(index)));
      }
      task.kernels.push_back({"", std::move(inputs)});
    }
  }

  // The slot that holds a value. Closes the value's chain if that is still open.
  Slot SlotOf(TensorView value) {
    if (auto open = open_.extract(value.get())) Close(value, std::move(open.mapped()));
    return slots_.at(value.get());
  }

  // Gives a chain's result a slot, writes its programs, and appends its task to the schedule.
  void Close(TensorView result, Chain chain) {
    Task& task = chain.task;
    const std::optional<size_t> output = edges_.OutputIndex(result);
    task.result = output ? subgraph_.input_count() + *output : storage_.size();
    if (!output) {
      const bool is_halved = settings_.stores_halves && result.type() == kFloat32;
      storage_.push_back(is_halved ? kFloat16 : result.type());
    }
    slots_[result.get()] = task.result;
    task.storage = storage_[task.result];

    const NodeView node = subgraph_.body(task.origin.node);
    Operands operands = {.type = chain.source_type.value_or(node.output(task.origin.index).type()),
                         .epilogue = std::move(chain.steps),
                         .output = task.storage};
    for (size_t i = 0; i < task.kernels.size(); ++i) {
      const Template& kernel = task.producer.templates[i];
      operands.inputs.clear();
      for (const size_t index : kernel.inputs) {
        const TensorView input = node.input(index);
        operands.inputs.push_back(input ? storage_[slots_.at(input.get())] : kUndefined);
      }
      task.kernels[i].source = WriteProgram(kernel, operands);
    }
    schedule_.tasks.push_back(std::move(task));
  }

  // Releases each slot after the last task that uses it.
  void PlanReleases() {
    std::unordered_set<Slot> seen;
    for (Task& task : schedule_.tasks | std::views::reverse) {
      const auto release = [&](Slot slot) {
        if (seen.insert(slot).second) task.releases.push_back(slot);
      };
      release(task.result);
      for (const Task::Kernel& kernel : task.kernels) std::ranges::for_each(kernel.inputs, release);
      for (const Task::Operand& operand : task.operands) release(operand.slot);
    }
  }

  NodeView subgraph_;
  SubgraphEdges edges_;
  const ScheduleSettings& settings_;
  std::vector<ElementType> storage_;  // The storage type of each slot.
  std::unordered_map<Value, Slot> slots_;
  std::unordered_map<Value, Chain> open_;
  Schedule schedule_;
};

}  // namespace

Schedule MakeSchedule(const NodeView& subgraph, const ScheduleSettings& settings) {
  return Scheduler(subgraph, settings).Finish();
}

}  // namespace tenon::opencl
