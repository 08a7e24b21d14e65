// The C functions of TenonState, which carries some outputs of each run over to the next.

#include <algorithm>
#include <cstring>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/api/handles.h"
#include "core/api/run.h"
#include "core/base/errors.h"

namespace tenon::core {

struct CarriedValue {
  const Port* output;
  const Port* input;
  Tensor tensor{};  // It has no rank before the first run.
  const Provider* device = nullptr;
};

namespace {

// Returns a tensor with the same memory that counts as its sole owner, so that a run may write to
// it. Unlike a donation, this leaves the memory with its owner if the run fails.
Tensor Lend(const CarriedValue& value) {
  Tensor lent = value.tensor;
  if (value.device != nullptr || !lent.is_flat()) return lent;
  Storage storage = lent.storage();
  storage.owner = {storage.data, [owner = storage.owner](void*) {}};
  lent.Attach(std::move(storage));
  return lent;
}

// The size of a named dimension in one of the given inputs, or -1.
int64_t SizeInFeeds(const Plan& plan, std::span<const Feed> feeds, const std::string& name) {
  for (const Feed& feed : feeds) {
    const Port& port = plan.inputs[FindPort(plan.inputs, "input", feed.name)];
    const size_t axis = std::ranges::find(port.dim_names, name) - port.dim_names.begin();
    if (axis < std::min(port.dim_names.size(), feed.tensor.rank())) {
      return feed.tensor.shape()[axis];
    }
  }
  return -1;
}

// The zeros with which an input starts, as TenonStateRun describes them.
Tensor InitialValue(const Plan& plan, const Port& input, std::span<const Feed> feeds) {
  Dims shape = input.declared.shape();
  int open_axes = input.declared.has_rank() && input.declared.is_flat() ? 0 : 2;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (IsKnown(shape[axis])) continue;
    const std::string& name = input.dim_names[axis];
    const int64_t size = name.empty() ? -1 : SizeInFeeds(plan, feeds, name);
    if (size < 0) open_axes += name.empty() ? 2 : 1;
    shape[axis] = std::max<int64_t>(size, 0);
  }
  Require(open_axes <= 1, "the model leaves the shape of the input \"", input.name,
          "\" open, so the first run must be given that input");
  Tensor zeros = Tensor::Allocate(input.declared.type(), shape);
  std::memset(zeros.data(), 0, zeros.bytes());
  return zeros;
}

}  // namespace
}  // namespace tenon::core

namespace core = tenon::core;
using tenon::Require;

struct TenonState {
  void Run(std::vector<core::Feed>& feeds, std::vector<core::Fetch>& fetches,
           const TenonRunOptions& options) {
    const std::scoped_lock lock(mutex);
    const size_t given = feeds.size();
    for (const core::CarriedValue& value : carried) {
      fetches.push_back({.name = value.output->name, .may_stay_on_device = true});
      const std::span<const core::Feed> own(feeds.data(), given);
      const std::string_view name = value.input->name;
      if (std::ranges::count(own, name, &core::Feed::name) != 0) continue;
      Require(!is_lost, "a failed run has overwritten the state; give the input \"", name,
              "\" and all other carried inputs again");
      if (value.tensor.has_rank()) {
        feeds.push_back({name, core::Lend(value), value.device});
      } else if (!value.input->has_default() && !value.input->declared.is_optional()) {
        feeds.push_back(
            {name, core::InitialValue(session->executor().program().plan(), *value.input, own)});
      }
    }
    try {
      session->executor().Run(feeds, fetches, options);
    } catch (...) {
      is_lost = is_lost || (has_run && feeds.size() > given && feeds.back().may_be_overwritten);
      throw;
    }
    Keep(std::span(fetches).last(carried.size()));
  }

  // A result that lies in lent memory gets that memory's own owner back. Each run would otherwise
  // add one more layer of lending.
  void Keep(std::span<core::Fetch> results) {
    for (core::Fetch& fetch : results) {
      core::Storage storage = fetch.result.storage();
      for (const core::CarriedValue& old : carried) {
        if (old.tensor.data() != storage.data || fetch.device != nullptr ||
            !fetch.result.is_flat()) {
          continue;
        }
        storage.owner = old.tensor.storage().owner;
        fetch.result.Attach(storage);
      }
    }
    for (size_t i = 0; i < carried.size(); ++i) {
      carried[i].tensor = std::move(results[i].result);
      carried[i].device = results[i].device;
    }
    has_run = true;
    is_lost = false;
  }

  std::shared_ptr<const core::Session> session;
  std::vector<core::CarriedValue> carried;
  bool has_run = false;
  bool is_lost = false;
  std::mutex mutex;
};

TenonError* TenonStateCreate(const TenonSession* session, const TenonCarry* carries, size_t count,
                             TenonState** state) {
  return core::Catch([&] {
    Require(session != nullptr && state != nullptr && (carries != nullptr || count == 0),
            "the session, the carries or the place for the state is null");
    auto fresh = std::make_unique<TenonState>();
    fresh->session = session->session;
    const core::Plan& plan = session->session->executor().program().plan();
    for (const TenonCarry& carry : std::span(carries, count)) {
      Require(carry.output != nullptr && carry.input != nullptr, "a carry's name is null");
      const core::Port& output = plan.outputs[FindPort(plan.outputs, "output", carry.output)];
      const core::Port& input = plan.inputs[FindPort(plan.inputs, "input", carry.input)];
      const tenon::ElementType type =
          plan.values[plan.main.outputs[&output - plan.outputs.data()]].tensor.type();
      Require(type == input.declared.type(), "the output \"", output.name, "\" is ", type,
              ", but the input \"", input.name, "\" is ", input.declared.type());
      Require(std::ranges::count(fresh->carried, &input, &core::CarriedValue::input) == 0,
              "two outputs are carried to the input \"", input.name, "\"");
      fresh->carried.push_back({&output, &input});
    }
    *state = fresh.release();
  });
}

TenonError* TenonStateRun(TenonState* state, const TenonInput* inputs, size_t input_count,
                          TenonOutput* outputs, size_t output_count,
                          const TenonRunOptions* options) {
  return core::Catch([&] {
    core::RunArguments arguments(inputs, input_count, outputs, output_count);
    Require(state != nullptr, "the state is null");
    arguments.Read(*state->session);
    state->Run(arguments.feeds, arguments.fetches, core::ReadSized(options));
    arguments.ReturnResults(state->session);
  });
}

void TenonStateRelease(TenonState* state) { delete state; }
