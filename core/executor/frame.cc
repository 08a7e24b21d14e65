#include "core/executor/frame.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <ranges>

#include "core/base/memory_budget.h"
#include "core/base/platform/pages.h"
#include "core/executor/hosted/hosted.h"
#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

int64_t Nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// A kernel may loop over the other axes of an empty operand, however long they are. Counting such
// operands against the memory limit as if they were full bounds that work.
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
      results_(std::make_shared<ResultPool>(program.plan().outputs.size())),
      slots_(program.initial_slots()),
      concat_places_(program),
      requests_(program.plan().outputs.size()),
      selected_outputs_(requests_.size(), 2),  // No request equals this, so Select does its work.
      is_value_needed_(slots_.size()) {
  Bind(program.main());
}

Frame::~Frame() = default;

void Frame::Bind(const PreparedBlock& block) {
  for (const PreparedStep& prepared : block.steps) {
    BoundNode node = program_.Bind(*prepared.step, [&](ValueId value) { return &slots_[value]; });
    ShapeMemo shapes(node);
    steps_.push_back({std::move(node), std::move(shapes)});
    for (const PreparedBlock& branch : prepared.branches) Bind(branch);
  }
}

void Frame::Select() {
  const auto is_wanted = [](const OutputRequest& request) -> char { return request.is_wanted; };
  if (std::ranges::equal(requests_, selected_outputs_, {}, is_wanted)) return;
  std::ranges::transform(requests_, selected_outputs_.begin(), is_wanted);
  std::ranges::fill(is_value_needed_, 0);
  for (size_t i = 0; i < requests_.size(); ++i) {
    if (requests_[i].is_wanted) is_value_needed_[program_.plan().main.outputs[i]] = 1;
  }
  for (const PreparedStep& prepared : program_.main().steps | std::views::reverse) {
    const bool is_needed = std::ranges::any_of(prepared.step->outputs, [&](ValueId value) {
      return value != kNoValue && IsNeeded(value);
    });
    steps_[prepared.index].is_needed = is_needed;
    if (!is_needed) continue;
    for (const ValueId value : prepared.step->reads) is_value_needed_[value] = 1;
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
  if (kKeepsConcat) concat_places_.Clear();
  run_states_.clear();
  has_overwritten_ = false;
  std::ranges::fill(requests_, OutputRequest{});
}

void Frame::EndRun() {
  // Trimming goes through the whole process's heap, so it waits until there is much to gain.
  constexpr size_t kWorthTrimming = size_t{32} << 20;
  if (pool_.EndRun() + results_->EndRun() >= kWorthTrimming) TrimHeap();
}

void Frame::Run(const PreparedBlock& block) {
  if (block.steps.empty()) StopIfAsked();
  for (const PreparedStep& prepared : block.steps) {
    BoundStep& bound = steps_[prepared.index];
    StopIfAsked();
    const int64_t start = options_.on_step != nullptr ? Nanoseconds() : 0;
    if (bound.is_needed) AtNode(bound.node, [&] { Execute(prepared, bound); });
    for (const ValueId value : prepared.step->releases) slots_[value].Detach();
    if (!bound.is_needed) continue;
    if (options_.on_step != nullptr) {
      options_.on_step(options_.user, prepared.number, start, Nanoseconds());
    }
    if (options_.on_memory != nullptr) {
      options_.on_memory(options_.user, prepared.number, pool_.TakePeak());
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

void Frame::Execute(const PreparedStep& prepared, BoundStep& bound) {
  const Step& step = *prepared.step;
  const BoundNode& node = bound.node;
  if (prepared.run_hosted != nullptr) {
    const auto run_body = [&](size_t index, std::vector<Tensor> inputs) {
      return RunBody(prepared.branches[index], std::move(inputs));
    };
    return prepared.run_hosted(HostedRun(program_.plan(), step, node, run_body));
  }
  bound.shapes.Update(node);
  if (prepared.provider != nullptr) return RunKernel(prepared, node);

  const Schema& schema = *prepared.schema;
  const Tensor& input = *node.inputs()[0];
  Tensor& output = *node.outputs()[0];
  if (schema.Has(kView) || (schema.Has(kCopy) && SkipsCopy(step, input))) {
    output.set_kind(input.kind());
    return output.Attach(input.storage());
  }
  Allocate(prepared, node, 0);
  if (schema.Has(kMeasure)) {
    std::ranges::copy(Measure(node), output.As<int64_t>().begin());
  } else if (const Provider* target = program_.DeviceOf(step.outputs[0])) {
    target->Upload(input, output, RunState(target));
  } else {
    const Provider* source = program_.DeviceOf(step.inputs[0]);
    source->Download(input, output, RunState(source));
  }
}

// An upload is skipped if the caller's input is on the device already, and a download if the caller
// wants the output left there.
bool Frame::SkipsCopy(const Step& step, const Tensor& input) const {
  const PlannedValue& copy = program_.plan().values[step.outputs[0]];
  if (copy.device != kHost) return input.memory() == Memory::kDevice;
  return copy.result >= 0 && requests_[copy.result].stays_on_device;
}

std::vector<Tensor> Frame::RunBody(const PreparedBlock& body, std::vector<Tensor> inputs) {
  const Block& block = *body.block;
  for (size_t i = 0; i < inputs.size(); ++i) slots_[block.inputs[i]].Share(inputs[i]);
  inputs.clear();  // The slots are now the only owners, so the body may overwrite the data.
  Run(body);
  std::vector<Tensor> results;
  results.reserve(block.outputs.size());
  for (const ValueId output : block.outputs) {
    results.emplace_back(slots_[output].type()).Share(slots_[output]);
  }
  for (const ValueId output : block.own_outputs) slots_[output].Detach();
  return results;
}

void Frame::RunKernel(const PreparedStep& prepared, const BoundNode& node) {
  const ValueId first = prepared.step->outputs.empty() ? kNoValue : prepared.step->outputs[0];
  if (concat_places_.IsWhole(first) && concat_places_.Finish(first, node)) return;
  bool has_work = false;
  bool is_data_sized = false;
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    const Tensor* output = node.outputs()[i];
    if (output == nullptr) continue;
    if (output->has_size()) {
      Allocate(prepared, node, i);
    } else {
      is_data_sized = true;
    }
    has_work = has_work || is_data_sized || output->count() > 0;
  }
  if (!has_work) return;
  const Charge charge(Charge::IsCounted() ? BytesOfEmptyOperands(node) : 0);

  const auto allocate = [&](size_t index) {
    Require(node.outputs()[index]->has_size(), "the kernel gave output ", index, " no size");
    Allocate(prepared, node, index);
  };
  Call call(*prepared.provider, &node, RunState(prepared.provider));
  call.pool = &pool_;
  if (options_.on_step != nullptr) {
    call.flags |= TENON_IS_TIMED;
    call.profile = &options_;
    call.step = prepared.number;
  }
  if (is_data_sized) call.allocate_output.emplace(allocate);
  prepared.kernel.Run(call);
  if (!is_data_sized) return;
  for (const Tensor* output : node.outputs()) {
    if (output != nullptr && !output->has_size()) {
      Fail(TENON_PROVIDER_ERROR, "the kernel did not shape its output");
    }
  }
}

// Gives an output its memory. In order of preference, that is the caller's destination, the room
// after a cache, its place in a Concat, the memory of an input that is no longer needed, or a new
// block.
void Frame::Allocate(const PreparedStep& prepared, const BoundNode& node, size_t index) {
  const ValueId id = prepared.step->outputs[index];
  const PlannedValue& value = program_.plan().values[id];
  Tensor& output = *node.outputs()[index];
  if (output.type() == kString) return output.Share(Tensor::Allocate(kString, output.shape()));
  const size_t bytes = output.bytes();
  const int result = value.device == kHost ? value.result : -1;
  const Tensor* destination = result >= 0 ? requests_[result].destination : nullptr;
  if (destination != nullptr && destination->bytes() == bytes) {
    return output.Attach({destination->data()});
  }

  const uint32_t extended = index < prepared.extensible.size() ? prepared.extensible[index] : 0;
  if (extended != 0 && result >= 0 && requests_[result].may_have_spare_room &&
      program_.AllowsSpareRoom(id) && Extend(*node.inputs()[std::countr_zero(extended)], output)) {
    has_overwritten_ = has_overwritten_ || (extended & prepared.reusable[index]) != 0;
    return;
  }
  if (concat_places_.IsPart(id)) {
    Storage place = PlaceInConcat(id, bytes);
    if (place.data != nullptr) return output.Attach(std::move(place));
  }
  for (uint32_t mask = index < prepared.reusable.size() ? prepared.reusable[index] : 0; mask != 0;
       mask &= mask - 1) {
    const Tensor& input = *node.inputs()[std::countr_zero(mask)];
    // A result must be able to outlive the run, which the pool's memory cannot.
    if (input.is_sole_owner() && input.type() == output.type() && !input.has_spare_room() &&
        SameShape(input.shape(), output.shape()) &&
        (result < 0 || input.memory() != Memory::kPool)) {
      has_overwritten_ = has_overwritten_ || input.memory() != Memory::kPool;
      return output.Attach(input.storage());
    }
  }
  if (const Provider* device = program_.DeviceOf(id)) {
    return output.Attach(device->Allocate(bytes, RunState(device)));
  }
  output.Attach(result >= 0 ? results_->Allocate(bytes) : pool_.Allocate(bytes));
}

// The Concat's output gets its memory early, unless the caller has a say in that. It is also not
// done under a memory limit, which the higher peak could break in the second run.
Storage Frame::PlaceInConcat(ValueId value, size_t bytes) {
  return concat_places_.Take(
      value, bytes, [&](const PreparedStep& concat, size_t total) -> Storage {
        if (!steps_[concat.index].is_needed || Charge::IsCounted()) return {};
        const ValueId whole = concat.step->outputs[0];
        if (const int result = program_.plan().values[whole].result; result >= 0) {
          const OutputRequest& request = requests_[result];
          if (request.destination != nullptr || request.may_have_spare_room) return {};
          return results_->Allocate(total);
        }
        const Storage place =
            concat_places_.IsPart(whole) ? PlaceInConcat(whole, total) : Storage();
        return place.data != nullptr ? place : pool_.Allocate(total);
      });
}

// If `output` is a donated `input` that is longer along one axis, this gives it the input's memory.
// If that has too little room, the output gets new memory with half as much again to spare. So a
// cache of n tokens has been copied only O(log n) times.
bool Frame::Extend(const Tensor& input, Tensor& output) {
  constexpr int64_t kLeastSpare = 16;
  if (!input.is_sole_owner() || input.memory() == Memory::kPool || input.type() != output.type() ||
      input.rank() != output.rank()) {
    return false;
  }
  const Shape old = input.shape();
  Dims shape = output.shape();
  const int64_t axis = std::ranges::mismatch(old, shape).in1 - old.begin();
  if (axis == std::ssize(old) || shape[axis] < old[axis] ||
      !SameShape(old.subspan(axis + 1), Shape(shape).subspan(axis + 1))) {
    return false;
  }
  Storage storage = input.storage();
  storage.spare -= shape[axis] - old[axis];
  if (storage.spare < 0 || storage.spare_axis != axis) {
    const int64_t spare = std::max(shape[axis] / 2, std::min(shape[axis] * 3, kLeastSpare));
    shape[axis] += spare;
    storage = AllocateHeap(Tensor(output.type(), shape).bytes());
    storage.spare_axis = axis;
    storage.spare = spare;
  }
  output.Attach(std::move(storage));
  return true;
}

// A provider's state for this run, which is started when the run first uses the provider.
void* Frame::RunState(const Provider* provider) {
  for (const auto& [owner, state] : run_states_) {
    if (owner == provider) return state.get();
  }
  return run_states_.emplace_back(provider, provider->StartRun()).second.get();
}

}  // namespace tenon::core
