#include "core/runtime/frame.h"

#include <algorithm>
#include <bit>
#include <chrono>

#include "core/graph/memory_budget.h"
#include "core/ops/hosted.h"
#include "core/ops/infer.h"
#include "core/platform/pages.h"

namespace tenon::core {
namespace {

int64_t Nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// What a kernel may spend on them is bounded only if they count against the memory limit.
size_t BytesOfEmptyOperands(const BoundNode& node) {
  size_t most = 0;
  for (const std::span<Tensor* const> operands : {node.inputs(), node.outputs()}) {
    for (const Tensor* operand : operands) {
      if (operand == nullptr || !operand->has_size() || operand->count() != 0) continue;
      most = std::max(most, operand->full_bytes());
    }
  }
  return most;
}

}  // namespace

Frame::Frame(const Program& program)
    : program_(program),
      results_(std::make_shared<ResultPool>(program.main().graph->outputs.size())),
      slots_(program.slots()),
      destinations_(program.main().graph->outputs.size()),
      stays_on_device_(destinations_.size()) {
  Bind(program.main());
}

void Frame::Bind(const Block& block) {
  for (const Step& step : block.steps) {
    nodes_.emplace_back(*step.node, [&](const Value* value) { return &(*this)[value]; });
    for (const Block& branch : step.branches) Bind(branch);
  }
}

void Frame::Run(const TenonRunOptions& options) {
  options_ = options;
  if (options.timeout > 0) start_ = Nanoseconds();
  pool_.TakePeak();
  Run(program_.main());
  for (const auto& [provider, state] : run_states_) provider->Wait(state.get());
}

void Frame::Clear() {
  for (Tensor& slot : slots_) {
    if (!slot.view().is_constant()) slot.Detach();
  }
  run_states_.clear();
  std::ranges::fill(destinations_, nullptr);
  std::ranges::fill(stays_on_device_, 0);
}

void Frame::EndRun() {
  // Trimming goes through the whole process's heap, so it waits until there is much to gain.
  constexpr size_t kWorthTrimming = size_t{32} << 20;
  if (pool_.EndRun() + results_->EndRun() >= kWorthTrimming) TrimHeap();
}

void Frame::Run(const Block& block) {
  if (block.steps.empty()) StopIfAsked();
  for (const Step& step : block.steps) {
    StopIfAsked();
    const int64_t start = options_.on_step != nullptr ? Nanoseconds() : 0;
    AtNode(*step.node, [&] { Execute(step, nodes_[step.index]); });
    for (const int slot : step.releases) slots_[slot].Detach();
    if (options_.on_step != nullptr) {
      options_.on_step(options_.user, step.number, start, Nanoseconds());
    }
    if (options_.on_memory != nullptr) {
      options_.on_memory(options_.user, step.number, pool_.TakePeak());
    }
  }
}

void Frame::StopIfAsked() const {
  if (options_.should_stop != nullptr && options_.should_stop(options_.user) != 0) {
    Fail(TENON_CANCELLED, "the run was cancelled");
  }
  if (options_.timeout > 0 &&
      static_cast<double>(Nanoseconds() - start_) > 1e9 * options_.timeout) {
    Fail(TENON_CANCELLED, "the run is past its timeout");
  }
}

void Frame::Execute(const Step& step, const BoundNode& node) {
  const Trait trait = step.node->rule->trait;
  if (trait == Trait::kHosted) {
    const auto run_body = [&](size_t index, std::vector<Tensor> inputs) {
      return RunBody(step.branches[index], std::move(inputs));
    };
    return step.node->rule->run(HostedRun(node, run_body));
  }
  InferForRun(node);
  if (step.node->provider != nullptr) return RunKernel(step, node);

  const Tensor& input = *node.inputs()[0];
  Tensor& output = *node.outputs()[0];
  if (trait == Trait::kView || (trait == Trait::kCopy && SkipsCopy(step, input))) {
    output.set_kind(input.kind());
    return output.Attach(input.storage());
  }
  Allocate(step, node, 0);
  if (trait == Trait::kMeasure) {
    std::ranges::copy(Measure(node), output.As<int64_t>().begin());
  } else if (const Provider* target = step.node->output()->device) {
    target->Upload(input, output, RunState(target));
  } else {
    const Provider* source = step.node->input(0)->device;
    source->Download(input, output, RunState(source));
  }
}

// Whether the caller has an input on its device already, or wants an output left there.
bool Frame::SkipsCopy(const Step& step, const Tensor& input) const {
  const Value& copy = *step.node->output();
  if (copy.device != nullptr) return input.memory() == Memory::kDevice;
  const int result = program_.result_of(copy.slot);
  return result >= 0 && stays_on_device_[result];
}

std::vector<Tensor> Frame::RunBody(const Block& body, std::vector<Tensor> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) (*this)[body.graph->inputs[i]].Share(inputs[i]);
  inputs.clear();  // The body may then overwrite them.
  Run(body);
  std::vector<Tensor> results;
  results.reserve(body.graph->outputs.size());
  for (const Value* output : body.graph->outputs) {
    results.emplace_back(output->type()).Share((*this)[output]);
  }
  for (const int slot : body.own_outputs) slots_[slot].Detach();
  return results;
}

void Frame::RunKernel(const Step& step, const BoundNode& node) {
  bool has_work = false;
  bool is_data_sized = false;
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    const Tensor* output = node.outputs()[i];
    if (output == nullptr) continue;
    if (output->has_size()) Allocate(step, node, i);
    is_data_sized = is_data_sized || !output->has_size();
    has_work = has_work || is_data_sized || output->count() > 0;
  }
  if (!has_work) return;
  const Charge charge(Charge::IsCounted() ? BytesOfEmptyOperands(node) : 0);

  const auto allocate = [&](size_t index) {
    Require(node.outputs()[index]->has_size(), "the kernel gave output ", index, " no size");
    Allocate(step, node, index);
  };
  Call call(*step.node->provider, &node, RunState(step.node->provider));
  call.pool = &pool_;
  if (options_.on_step != nullptr) {
    call.flags |= TENON_IS_TIMED;
    call.profile = &options_;
    call.step = step.number;
  }
  if (is_data_sized) call.allocate_output.emplace(allocate);
  step.kernel.Run(call);
  for (const Tensor* output : node.outputs()) {
    if (output != nullptr && !output->has_size()) {
      Fail(TENON_PROVIDER_ERROR, "the kernel did not shape its output");
    }
  }
}

void Frame::Allocate(const Step& step, const BoundNode& node, size_t index) {
  const Value& value = *step.node->outputs[index];
  Tensor& output = *node.outputs()[index];
  if (output.type() == kString) return output.Share(Tensor::Allocate(kString, output.shape()));
  const size_t bytes = output.bytes();
  const int result = value.device == nullptr ? program_.result_of(value.slot) : -1;
  const Tensor* destination = result >= 0 ? destinations_[result] : nullptr;
  if (destination != nullptr && destination->bytes() == bytes) {
    return output.Attach({destination->data()});
  }

  for (uint32_t mask = index < step.reusable.size() ? step.reusable[index] : 0; mask != 0;
       mask &= mask - 1) {
    const Tensor& input = *node.inputs()[std::countr_zero(mask)];
    // A result must be able to leave the run, which the pool's memory cannot.
    if (input.is_sole_owner() && input.type() == output.type() &&
        SameShape(input.shape(), output.shape()) &&
        (result < 0 || input.memory() != Memory::kPool)) {
      return output.Attach(input.storage());
    }
  }
  if (value.device != nullptr) {
    return output.Attach(value.device->Allocate(bytes, RunState(value.device)));
  }
  output.Attach(result >= 0 ? results_->Allocate(bytes) : pool_.Allocate(bytes));
}

void* Frame::RunState(const Provider* provider) {
  for (const auto& [owner, state] : run_states_) {
    if (owner == provider) return state.get();
  }
  return run_states_.emplace_back(provider, provider->StartRun()).second.get();
}

}  // namespace tenon::core
