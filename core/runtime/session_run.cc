// A session's side of a run: checking the caller's values, and handing over the results.

#include <algorithm>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "core/runtime/session.h"

namespace tenon::core {
namespace {

size_t FindPort(const std::unordered_map<std::string_view, size_t>& index,
                const std::vector<Port>& ports, std::string_view kind, std::string_view name) {
  const auto found = index.find(name);
  if (found != index.end()) return found->second;
  std::string names;
  for (const Port& port : ports) names += Text(names.empty() ? "" : ", ", "\"", port.name, "\"");
  Fail(TENON_INVALID_ARGUMENT, "the model has no ", kind, " \"", name, "\"; it has ",
       names.empty() ? "none" : names);
}

void RequireTypeFits(const Port& input, const Tensor& given) {
  const Tensor& declared = input.declared;
  if (given.kind() == TENON_KIND_NONE && declared.is_optional()) return;
  Require(given.kind() == declared.kind(), "the input \"", input.name, "\" should be ",
          KindName(declared.kind()), ", but is ", KindName(given.kind()));
  Require(given.type() == declared.type(), "the input \"", input.name, "\" should be ",
          declared.type(), ", but is ", given.type());
  Require(given.kind() != TENON_KIND_MAP || given.items()[0]->type() == input.key_type,
          "the keys of the input \"", input.name, "\" should be ", input.key_type);
}

bool Overlap(const Tensor& a, const Tensor& b) {
  const auto start = [](const Tensor& tensor) {
    return reinterpret_cast<uintptr_t>(tensor.data());
  };
  return a.is_flat() && b.is_flat() && a.memory() != Memory::kDevice &&
         b.memory() != Memory::kDevice && start(a) < start(b) + b.bytes() &&
         start(b) < start(a) + a.bytes();
}

// Whether a kernel may write to the caller's output memory at any time. If that memory is also one
// input, the input is instead offered for reuse once it has been read.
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

// Makes each result the caller's own. All are set aside before any is written to its destination,
// which may be where another one lies.
void Deliver(std::span<Fetch> fetches) {
  for (auto& [name, destination, result, may_stay, device] : fetches) {
    if (device != nullptr) continue;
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

void RequireShapeFits(const Port& input, Shape shape) {
  if (!input.declared.has_rank() || MayEqual(input.declared.shape(), shape)) return;
  std::string expected;
  for (size_t axis = 0; axis < input.declared.rank(); ++axis) {
    const std::string& name = input.dim_names[axis];
    const int64_t dim = input.declared.shape()[axis];
    expected += Text(axis > 0 ? ", " : "", IsKnown(dim) || name.empty() ? Text(dim) : name);
  }
  Fail(TENON_INVALID_ARGUMENT, "the input \"", input.name, "\" should have shape [", expected,
       "], but has shape ", shape);
}

size_t Session::FindInput(std::string_view name) const {
  return FindPort(input_index_, model_.inputs, "input", name);
}

size_t Session::FindOutput(std::string_view name) const {
  return FindPort(output_index_, model_.outputs, "output", name);
}

void Session::SetInputs(Frame& frame, std::span<Feed> feeds) const {
  std::vector<bool> given(model_.inputs.size());
  const auto set = [&](const Port& input, const Tensor& tensor) {
    RequireTypeFits(input, tensor);
    Tensor& slot = frame[input.value];
    slot.Share(tensor);
    // Callers often wrap a number as [1], which ONNX Runtime takes too.
    if (input.declared.has_rank() && input.declared.rank() == 0 && slot.count() == 1) {
      slot.SetShape({});
    }
    RequireShapeFits(input, slot.shape());
    slot.NormalizeBools();
  };
  for (Feed& feed : feeds) {
    const size_t index = FindInput(feed.name);
    Require(!given[index], "the input \"", feed.name, "\" is given twice");
    given[index] = true;
    if (feed.device != nullptr && feed.device != input_devices_[index]) {
      feed.tensor = feed.device->Fetch(feed.tensor);
    }
    set(model_.inputs[index], feed.tensor);
    feed.tensor.Detach();
  }
  std::string missing;
  for (size_t i = 0; i < given.size(); ++i) {
    const Port& input = model_.inputs[i];
    if (given[i]) continue;
    if (input.has_default()) {
      set(input, input.fallback);
    } else if (input.declared.is_optional()) {
      set(input, Tensor::Container(TENON_KIND_NONE, input.declared.type()));
    } else {
      missing += Text(missing.empty() ? "" : ", ", "\"", input.name, "\"");
    }
  }
  Require(missing.empty(), "no value is given for the input ", missing);
}

// Leaves the results in `fetches`, where they may still refer to the frame's pool or to the inputs.
void Session::RunIn(Frame& frame, std::span<Feed> feeds, std::span<Fetch> fetches,
                    const TenonRunOptions& options) const {
  const absl::Cleanup clear = [&] { frame.Clear(); };
  for (const Fetch& fetch : fetches) {
    const size_t output = FindOutput(fetch.name);
    if (fetch.destination != nullptr && ShareWithInputs(*fetch.destination, feeds)) {
      frame.SetDestination(output, fetch.destination);
    }
    const auto needs_host = [&](const Fetch& other) {
      return other.name == fetch.name &&
             (!other.may_stay_on_device || other.destination != nullptr);
    };
    if (output_devices_[output] != nullptr && std::ranges::none_of(fetches, needs_host)) {
      frame.KeepOnDevice(output);
    }
  }
  SetInputs(frame, feeds);
  frame.Run(options);
  for (Fetch& fetch : fetches) {
    const size_t output = FindOutput(fetch.name);
    const Tensor& slot = frame[model_.graph.outputs[output]];
    if (slot.memory() == Memory::kDevice) fetch.device = output_devices_[output];
    fetch.result = Tensor(slot.type());
    fetch.result.Share(slot);
  }
}

void Session::Run(std::span<Feed> feeds, std::span<Fetch> fetches,
                  const TenonRunOptions& options) const {
  Require(options.timeout >= 0, "the timeout is negative or not a number");
  const MemoryBudget::Scope scope(budget_);
  FramePool::Loan loan(frames_, *program_);
  const absl::Cleanup let_go = [&] {
    for (Fetch& fetch : fetches) {
      if (fetch.result.memory() != Memory::kHeap && fetch.device == nullptr) fetch.result.Detach();
    }
  };

  RunIn(loan.frame(), feeds, fetches, options);
  Deliver(fetches);
}

}  // namespace tenon::core
