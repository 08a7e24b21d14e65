// The C function that runs a session.

#include <span>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/api/handles.h"
#include "core/runtime/c_error.h"
#include "core/runtime/sized.h"

namespace core = tenon::core;
using tenon::Require;

namespace {

core::Feed MakeFeed(const TenonInput& input) {
  Require(input.name != nullptr && input.value != nullptr, "an input's name or value is null");
  if (input.donate == 0 || input.value->references != 1) return {input.name, input.value->tensor};
  core::Feed feed = {input.name, std::move(input.value->tensor)};
  if (feed.tensor.memory() == core::Memory::kBorrowed) feed.tensor.AllowOverwriting();
  return feed;
}

// Renumbers the executor's steps for the caller.
struct StepRelay {
  static void OnStep(void* user, size_t step, int64_t start, int64_t end) {
    const auto& relay = *static_cast<const StepRelay*>(user);
    relay.options.on_step(relay.options.on_step_user, relay.positions[step], start, end);
  }

  TenonRunOptions options;
  const std::vector<size_t>& positions;
};

}  // namespace

TenonError* TenonSessionRun(const TenonSession* session, const TenonInput* inputs,
                            size_t input_count, TenonOutput* outputs, size_t output_count,
                            const TenonRunOptions* options) {
  return core::Catch([&] {
    Require((inputs != nullptr || input_count == 0) && (outputs != nullptr || output_count == 0),
            "the inputs or outputs are null");
    const absl::Cleanup release_donations = [&] {
      for (const TenonInput& input : std::span(inputs, input_count)) {
        if (input.donate != 0) TenonValueRelease(input.value);
      }
    };
    Require(session != nullptr, "the session is null");
    std::vector<core::Feed> feeds;
    std::vector<core::Fetch> fetches;
    feeds.reserve(input_count);
    fetches.reserve(output_count);
    for (const TenonInput& input : std::span(inputs, input_count)) feeds.push_back(MakeFeed(input));
    for (const TenonOutput& output : std::span(outputs, output_count)) {
      Require(output.name != nullptr, "an output's name is null");
      fetches.push_back({output.name, output.value != nullptr ? &output.value->tensor : nullptr});
    }

    StepRelay relay = {core::ReadSized(options), session->description.step_positions};
    TenonRunOptions relayed = relay.options;
    if (relayed.on_step != nullptr) relayed.on_step = StepRelay::OnStep;
    relayed.on_step_user = &relay;
    session->session->Run(feeds, fetches, relayed);

    // The caller receives all the new values or none.
    std::vector<std::unique_ptr<TenonValue>> results(output_count);
    for (size_t i = 0; i < output_count; ++i) {
      if (outputs[i].value != nullptr) continue;
      results[i] = std::make_unique<TenonValue>();
      results[i]->tensor = std::move(fetches[i].result);
    }
    for (size_t i = 0; i < output_count; ++i) {
      if (results[i]) outputs[i].value = results[i].release();
    }
  });
}
