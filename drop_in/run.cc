// Running a session, and the options of a run.

#include "drop_in/run.h"

namespace tenon::drop_in {
namespace {

// The state of one run's callbacks.
struct Watcher {
  TenonRunOptions Options(bool is_timed) {
    TenonRunOptions options = {.size = sizeof(TenonRunOptions), .user = this};
    if (terminate != nullptr) {
      options.should_stop = [](void* user) {
        return *static_cast<Watcher*>(user)->terminate ? 1 : 0;
      };
    }
    if (is_timed) {
      options.on_step = [](void* user, size_t step, int64_t start, int64_t end) {
        std::vector<Profile::Event>& own = static_cast<Watcher*>(user)->events;
        if (own.size() < Profile::kMostEvents) own.push_back({step, start, end});
      };
    }
    return options;
  }

  const std::atomic<bool>* terminate;
  std::vector<Profile::Event> events{};
};

std::vector<Value> Compute(const OpenModel& model, const OrtRunOptions* options,
                           const RunRequest& request) {
  std::vector<Input> inputs;
  inputs.reserve(request.inputs.size());
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    inputs.push_back({request.input_names[i], request.inputs[i]->Current()});
  }
  // A kernel writes numbers straight into the caller's value. If that is also an input, as a
  // decoder's cache may be, it is updated in place.
  std::vector<Output> outputs;
  outputs.reserve(request.outputs.size());
  for (size_t i = 0; const OrtValue* given : request.outputs) {
    const bool is_direct = given != nullptr && given->holds_numbers();
    outputs.push_back({request.output_names[i++], is_direct ? given->Current() : Value()});
  }
  Watcher watcher = {options != nullptr ? options->terminate.get() : nullptr};
  const TenonRunOptions callbacks = watcher.Options(model.profile != nullptr);
  const int64_t start = model.profile ? Profile::Now() : 0;
  std::vector<Value> results =
      model.session->Run(std::move(inputs), std::move(outputs), &callbacks);
  if (model.profile) {
    watcher.events.push_back({Profile::kWholeRun, start, Profile::Now()});
    model.profile->Add(std::move(watcher.events));
  }
  return results;
}

void DefineRunOptionEntries(OrtApi& api) {
  using Options = OrtRunOptions;
  Define(api.CreateRunOptions, [] { return new Options; });
  api.ReleaseRunOptions = Delete;
  Define(api.RunOptionsSetTerminate, [](Options& options) { *options.terminate = true; });
  Define(api.RunOptionsUnsetTerminate, [](Options& options) { *options.terminate = false; });
  Define(api.RunOptionsSetRunLogVerbosityLevel,
         [](Options& options, int level) { options.log_verbosity = level; });
  Define(api.RunOptionsGetRunLogVerbosityLevel,
         [](const Options& options) { return options.log_verbosity; });
  Define(api.RunOptionsSetRunLogSeverityLevel,
         [](Options& options, int level) { options.log_severity = level; });
  Define(api.RunOptionsGetRunLogSeverityLevel,
         [](const Options& options) { return options.log_severity; });
  Define(api.RunOptionsSetRunTag,
         [](Options& options, const char* tag) { options.tag = tag != nullptr ? tag : ""; });
  Define(api.RunOptionsGetRunTag, [](const Options& options) { return options.tag.c_str(); });
  Define(api.AddRunConfigEntry, [](Options& options, std::string_view key, std::string_view value) {
    options.config[std::string(key)] = value;
  });
  api.GetRunConfigEntry = [](const Options* options, const char* key) noexcept {
    return key != nullptr ? Lookup(options->config, key) : nullptr;
  };
}

}  // namespace

RunRequest ReadRequest(const char* const* input_names, const OrtValue* const* inputs,
                       size_t input_count, const char* const* output_names, size_t output_count,
                       OrtValue** outputs) {
  return {Pointers(input_names, input_count), Pointers(inputs, input_count),
          Pointers(output_names, output_count), Array(outputs, output_count)};
}

void Run(const OpenModel& model, const OrtRunOptions* options, const RunRequest& request) {
  Require(!request.outputs.empty(), "no output is asked for");
  std::vector<Value> results = Compute(model, options, request);
  std::vector<std::unique_ptr<OrtValue>> created(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (OrtValue* given = request.outputs[i]; given == nullptr) {
      created[i] = std::make_unique<OrtValue>(std::move(results[i]));
    } else if (!given->holds_numbers()) {
      given->Assign(OrtValue(std::move(results[i])));
    }
  }
  for (size_t i = 0; i < created.size(); ++i) {
    if (created[i]) request.outputs[i] = created[i].release();
  }
}

void NamedValues::Set(std::string_view name, const OrtValue* value) {
  std::unique_ptr<OrtValue> copy = value != nullptr ? std::make_unique<OrtValue>(*value) : nullptr;
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  (found != entries_.end() ? *found : entries_.emplace_back(Entry{std::string(name)})).value =
      std::move(copy);
}

std::vector<const char*> NamedValues::Names() const {
  return tenon::detail::Convert(entries_, [](const Entry& entry) { return entry.name.c_str(); });
}

std::vector<OrtValue*> NamedValues::Values() const {
  return tenon::detail::Convert(entries_, [](const Entry& entry) { return entry.value.get(); });
}

void DefineRunEntries(OrtApi& api) {
  DefineRunOptionEntries(api);
  Define(api.Run,
         [](OrtSession& session, const OrtRunOptions* options, const char* const* input_names,
            const OrtValue* const* inputs, size_t input_count, const char* const* output_names,
            size_t output_count, OrtValue** outputs) {
           Run(*session.model, options,
               ReadRequest(input_names, inputs, input_count, output_names, output_count, outputs));
         });
}

}  // namespace tenon::drop_in
