// The caller's side of a run: checking the inputs, and handing over the results.

#include "core/executor/executor.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace tenon::core {
namespace {

void RequireTypeFits(const Port& input, const Tensor& given) {
  const Tensor& declared = input.declared;
  if (given.kind() == TENON_KIND_NONE && declared.is_optional()) return;
  Require(given.kind() == declared.kind(), "the input \"", input.name, "\" should be ",
          KindName(declared.kind()), ", but is ", KindName(given.kind()));
  Require(given.type() == declared.type(), "the input \"", input.name, "\" should be ",
          declared.type(), ", but is ", given.type());
  const auto require_keys = [&](const Tensor& part) {
    const bool is_map = part.kind() == TENON_KIND_MAP;
    Require(is_map == (input.key_type != kUndefined), "the input \"", input.name, "\" should hold ",
            is_map ? "tensors" : "maps");
    Require(!is_map || part.items()[0]->type() == input.key_type, "the keys of the input \"",
            input.name, "\" should be ", input.key_type);
  };
  if (given.kind() == TENON_KIND_MAP) require_keys(given);
  if (given.kind() != TENON_KIND_SEQUENCE) return;
  for (const auto& item : given.items()) require_keys(*item);
}

bool Overlap(const Tensor& a, const Tensor& b) {
  const auto start = [](const Tensor& tensor) {
    return reinterpret_cast<uintptr_t>(tensor.data());
  };
  return a.is_flat() && b.is_flat() && a.memory() != Memory::kDevice &&
         b.memory() != Memory::kDevice && start(a) < start(b) + b.bytes() &&
         start(b) < start(a) + a.bytes();
}

// Returns whether kernels may write to the caller's destination at any time, which is so if it
// overlaps no input. If it is exactly one input, this lets a kernel overwrite that input in place.
bool ShareWithInputs(const Tensor& destination, std::span<Feed> feeds) {
  const auto overlaps = [&](const Feed& feed) { return Overlap(feed.tensor, destination); };
  const auto count = std::ranges::count_if(feeds, overlaps);
  if (count == 1) {
    Tensor& input = std::ranges::find_if(feeds, overlaps)->tensor;
    if (input.data() == destination.data() && input.bytes() == destination.bytes()) {
      input.AllowOverwriting();
    }
  }
  return count == 0;
}

// Hands each result to the caller, as a tensor of its own or in its destination. A result may lie
// in another one's destination, so all such results are copied away before any destination is
// written.
void Deliver(std::span<Fetch> fetches) {
  for (auto& [name, destination, result, may_stay, device] : fetches) {
    if (device != nullptr) continue;
    if (result.has_spare_room() && (!may_stay || destination != nullptr)) result.CopyToHeap();
    if (destination == nullptr) {
      if (result.memory() != Memory::kHeap || !result.is_sole_owner()) result.CopyToHeap();
      continue;
    }
    Require(result.is_flat(), "the output \"", name, "\" cannot be written to a given value");
    Require(result.type() == destination->type() && SameShape(result.shape(), destination->shape()),
            "the output \"", name, "\" is ", result.type(), " ", result.shape(),
            ", but the value given for it is ", destination->type(), " ", destination->shape());
    const auto is_in_the_way = [&](const Fetch& other) {
      return other.destination != nullptr && Overlap(*other.destination, result);
    };
    if (result.data() != destination->data() && std::ranges::any_of(fetches, is_in_the_way)) {
      result.CopyToHeap();
    }
  }
  for (auto& [name, destination, result, may_stay, device] : fetches) {
    if (destination == nullptr) continue;
    if (result.data() != destination->data() && result.bytes() > 0) {
      std::memcpy(destination->data(), result.data(), result.bytes());
    }
    result.Detach();
  }
}

}  // namespace

Executor::Executor(Plan plan, const Providers& providers, MemoryBudget& budget, bool is_model_lent)
    : providers_(providers), budget_(budget), program_(std::move(plan), providers, is_model_lent) {
  const Plan& own = program_.plan();
  for (size_t i = 0; i < own.inputs.size(); ++i) input_index_.emplace(own.inputs[i].name, i);
  for (size_t i = 0; i < own.outputs.size(); ++i) output_index_.emplace(own.outputs[i].name, i);
}

size_t Executor::FindInput(std::string_view name) const {
  const auto found = input_index_.find(name);
  return found != input_index_.end() ? found->second
                                     : FindPort(program_.plan().inputs, "input", name);
}

size_t Executor::FindOutput(std::string_view name) const {
  const auto found = output_index_.find(name);
  return found != output_index_.end() ? found->second
                                      : FindPort(program_.plan().outputs, "output", name);
}

const Provider* Executor::DeviceOfInput(std::string_view name) const {
  return providers_.At(program_.plan().inputs[FindInput(name)].device);
}

void Executor::RequestOutputs(Frame& frame, std::span<Feed> feeds, std::span<Fetch> fetches) const {
  for (const Fetch& fetch : fetches) {
    const size_t output = FindOutput(fetch.name);
    OutputRequest& request = frame.request(output);
    if (fetch.destination != nullptr && ShareWithInputs(*fetch.destination, feeds)) {
      request.destination = fetch.destination;
    }
    // An output that is fetched twice stays on its device only if both fetches allow it.
    request.stays_on_device = (request.stays_on_device || !request.is_wanted) &&
                              program_.plan().outputs[output].device != kHost &&
                              fetch.may_stay_on_device && fetch.destination == nullptr;
    request.may_have_spare_room = request.may_have_spare_room || fetch.may_stay_on_device;
    request.is_wanted = true;
  }
  frame.Select();
}

void Executor::SetInputs(Frame& frame, std::span<Feed> feeds) const {
  const Plan& plan = program_.plan();
  std::vector<bool> is_given(plan.inputs.size());
  const auto set = [&](size_t index, const Tensor& tensor) {
    const Port& input = plan.inputs[index];
    RequireTypeFits(input, tensor);
    Tensor& slot = frame[plan.main.inputs[index]];
    slot.Share(tensor);
    if (slot.has_spare_room() && !program_.AllowsSpareRoom(plan.main.inputs[index])) {
      slot.CopyToHeap();
    }
    // Callers often wrap a number as [1], which ONNX Runtime takes too.
    if (input.declared.has_rank() && input.declared.rank() == 0 && slot.count() == 1) {
      if (slot.has_spare_room()) slot.CopyToHeap();
      slot.SetShape({});
    }
    RequireShapeFits(input, slot.shape());
    if (!program_.AllowsAnyBytes(plan.main.inputs[index])) slot.NormalizeBools();
  };
  for (Feed& feed : feeds) {
    const size_t index = FindInput(feed.name);
    Require(!is_given[index], "the input \"", feed.name, "\" is given twice");
    is_given[index] = true;
    if (feed.device != nullptr && feed.device != providers_.At(plan.inputs[index].device)) {
      feed.tensor = feed.device->Fetch(feed.tensor);
    }
    set(index, feed.tensor);
    feed.tensor.Detach();
  }
  std::string missing;
  for (size_t i = 0; i < is_given.size(); ++i) {
    const Port& input = plan.inputs[i];
    if (is_given[i] || !frame.IsNeeded(plan.main.inputs[i])) continue;
    if (input.has_default()) {
      set(i, input.fallback);
    } else if (input.declared.is_optional()) {
      set(i, Tensor::Container(TENON_KIND_NONE, input.declared.type()));
    } else {
      missing += Text(missing.empty() ? "" : ", ", "\"", input.name, "\"");
    }
  }
  Require(missing.empty(), "no value is given for the input ", missing);
}

// Leaves the results in `fetches`, where they may still refer to the frame's pool or to the inputs.
void Executor::RunIn(Frame& frame, std::span<Feed> feeds, std::span<Fetch> fetches,
                     const TenonRunOptions& options) const {
  const absl::Cleanup clear = [&] {
    for (Feed& feed : feeds) feed.may_be_overwritten = frame.has_overwritten();
    frame.Clear();
  };
  RequestOutputs(frame, feeds, fetches);
  SetInputs(frame, feeds);
  frame.Run(options);
  const Plan& plan = program_.plan();
  for (Fetch& fetch : fetches) {
    const size_t output = FindOutput(fetch.name);
    const Tensor& slot = frame[plan.main.outputs[output]];
    if (slot.memory() == Memory::kDevice) fetch.device = providers_.At(plan.outputs[output].device);
    fetch.result = Tensor(slot.type());
    fetch.result.Share(slot);
  }
}

void Executor::Run(std::span<Feed> feeds, std::span<Fetch> fetches,
                   const TenonRunOptions& options) const {
  Require(options.timeout >= 0, "the timeout is negative or not a number");
  const MemoryBudget::Scope scope(budget_);
  FramePool::Loan loan(frames_, program_);
  // After a failure, no result may keep referring to the frame's pool.
  const absl::Cleanup let_go = [&] {
    for (Fetch& fetch : fetches) {
      if (fetch.result.memory() != Memory::kHeap && fetch.device == nullptr) fetch.result.Detach();
    }
  };

  RunIn(loan.frame(), feeds, fetches, options);
  Deliver(fetches);
}

}  // namespace tenon::core
