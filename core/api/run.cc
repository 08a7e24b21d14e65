// The C function that runs a session.

#include <algorithm>
#include <span>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/api/handles.h"
#include "core/base/errors.h"
#include "core/host/sized.h"

namespace core = tenon::core;
using tenon::Require;

namespace {

core::Feed MakeFeed(const TenonInput& input) {
  Require(input.name != nullptr && input.value != nullptr, "an input's name or value is null");
  if (input.donate == 0 || input.value->references != 1 || input.value->device) {
    return {input.name, input.value->tensor, input.value->device.get()};
  }
  core::Feed feed = {input.name, std::move(input.value->tensor)};
  if (feed.tensor.memory() == core::Memory::kBorrowed) feed.tensor.AllowOverwriting();
  return feed;
}

core::Fetch MakeFetch(const TenonOutput& output) {
  Require(output.name != nullptr, "an output's name is null");
  Require(output.value == nullptr || !output.value->device, "the value given for the output \"",
          output.name, "\" is on a device");
  Require(output.value == nullptr || output.value->tensor.is_flat(),
          "the value given for the output \"", output.name, "\" holds strings or is a container");
  return {.name = output.name,
          .destination = output.value != nullptr ? &output.value->tensor : nullptr,
          .may_stay_on_device = output.keep_on_device != 0};
}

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
    std::vector<core::Feed> feeds(input_count);
    std::vector<core::Fetch> fetches(output_count);
    std::transform(inputs, inputs + input_count, feeds.begin(), MakeFeed);
    std::transform(outputs, outputs + output_count, fetches.begin(), MakeFetch);

    session->session->executor().Run(feeds, fetches, core::ReadSized(options));

    // The caller receives all the new values or none.
    std::vector<std::unique_ptr<TenonValue>> results(output_count);
    for (size_t i = 0; i < output_count; ++i) {
      if (outputs[i].value != nullptr) continue;
      results[i] = std::make_unique<TenonValue>();
      results[i]->tensor = std::move(fetches[i].result);
      if (fetches[i].device != nullptr) results[i]->PutOn(fetches[i].device, *session);
    }
    for (size_t i = 0; i < output_count; ++i) {
      if (results[i]) outputs[i].value = results[i].release();
    }
  });
}
