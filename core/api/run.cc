// The C function that runs a session.

#include "core/api/run.h"

#include <algorithm>
#include <span>
#include <utility>

#include "core/api/handles.h"
#include "core/base/errors.h"

namespace core = tenon::core;
using tenon::Require;

namespace {

core::Feed MakeFeed(const TenonInput& input, const core::Session& session) {
  Require(input.name != nullptr && input.value != nullptr, "an input's name or value is null");
  if (input.donate != 0 && input.value->references != 1) {
    session.Log(tenon::Text("the input \"", input.name,
                            "\" is donated, but the caller has another ",
                            "reference to it, so the run cannot update it in place"));
  }
  if (input.donate == 0 || input.value->references != 1 || input.value->device) {
    return {input.name, input.value->tensor, input.value->device.get()};
  }
  core::Feed feed = {input.name, std::move(input.value->tensor)};
  if (feed.tensor.memory() == core::Memory::kBorrowed) feed.tensor.AllowOverwriting();
  return feed;
}

core::Fetch MakeFetch(const TenonOutput& output) {
  Require(output.name != nullptr, "an output's name is null");
  Require(
      output.value == nullptr || !(output.value->device || output.value->tensor.has_spare_room()),
      "the value given for the output \"", output.name, "\" is on a device");
  Require(output.value == nullptr || output.value->tensor.is_flat(),
          "the value given for the output \"", output.name, "\" holds strings or is a container");
  return {.name = output.name,
          .destination = output.value != nullptr ? &output.value->tensor : nullptr,
          .may_stay_on_device = output.keep_on_device != 0};
}

}  // namespace

namespace tenon::core {

RunArguments::RunArguments(const TenonInput* inputs, size_t input_count, TenonOutput* outputs,
                           size_t output_count) {
  Require((inputs != nullptr || input_count == 0) && (outputs != nullptr || output_count == 0),
          "the inputs or outputs are null");
  inputs_ = {inputs, input_count};
  outputs_ = {outputs, output_count};
}

RunArguments::~RunArguments() {
  for (const TenonInput& input : inputs_) {
    if (input.donate != 0) TenonValueRelease(input.value);
  }
}

void RunArguments::Read(const Session& session) {
  feeds = std::vector<Feed>(inputs_.size());
  fetches = std::vector<Fetch>(outputs_.size());
  for (size_t i = 0; i < feeds.size(); ++i) feeds[i] = MakeFeed(inputs_[i], session);
  std::ranges::transform(outputs_, fetches.begin(), MakeFetch);
}

void RunArguments::ReturnResults(const std::shared_ptr<const Session>& session) {
  std::vector<std::unique_ptr<TenonValue>> results(outputs_.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (outputs_[i].value != nullptr) continue;
    results[i] = std::make_unique<TenonValue>();
    Tensor& tensor = results[i]->tensor = std::move(fetches[i].result);
    tensor.set_flag(TENON_ON_DEVICE, tensor.has_spare_room());
    if (fetches[i].device != nullptr) results[i]->PutOn(fetches[i].device, session);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i]) outputs_[i].value = results[i].release();
  }
}

}  // namespace tenon::core

TenonError* TenonSessionRun(const TenonSession* session, const TenonInput* inputs,
                            size_t input_count, TenonOutput* outputs, size_t output_count,
                            const TenonRunOptions* options) {
  return core::Catch([&] {
    core::RunArguments arguments(inputs, input_count, outputs, output_count);
    Require(session != nullptr, "the session is null");
    arguments.Read(*session->session);
    session->session->executor().Run(arguments.feeds, arguments.fetches, core::ReadSized(options));
    arguments.ReturnResults(session->session);
  });
}
