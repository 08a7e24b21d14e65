#include "drop_in/session_options.h"

#include "drop_in/peer.h"

namespace tenon::drop_in {
namespace {

void AddInitializer(OrtSessionOptions& options, std::string_view name, const OrtValue& value,
                    bool may_be_unused) {
  value.Tensor();
  Require(std::ranges::count(options.own.initializers, name, &Initializer::name) == 0,
          "the initializer \"", name, "\" has been added already");
  options.initializers.push_back(value);
  options.own.initializers.push_back({std::string(name), value.Current(), may_be_unused});
}

void DefineModelEntries(OrtApi& api) {
  using Options = OrtSessionOptions;
  Define(api.AddFreeDimensionOverride, [](Options& options, std::string_view name, int64_t size) {
    options.own.dimensions.push_back({std::string(name), size, /*is_denotation=*/true});
  });
  Define(api.AddFreeDimensionOverrideByName,
         [](Options& options, std::string_view name, int64_t size) {
           options.own.dimensions.push_back({std::string(name), size});
         });
  // One set of options may serve several models, each of which has only some of these.
  Define(api.AddInitializer, [](Options& options, std::string_view name, const OrtValue& value) {
    AddInitializer(options, name, value, /*may_be_unused=*/true);
  });
  Define(api.AddExternalInitializers, [](Options& options, const char* const* names,
                                         const OrtValue* const* values, size_t count) {
    Pointers(values, count);
    for (const char* name : Pointers(names, count)) {
      AddInitializer(options, name, **values++, /*may_be_unused=*/false);
    }
  });
  Define(
      api.AddExternalInitializersFromFilesInMemory,
      [](Options& options, const ORTCHAR_T* const* names, char* const* buffers,
         const size_t* lengths, size_t count) {
        Array(buffers, count);
        Array(lengths, count);
        for (const ORTCHAR_T* name : Pointers(names, count)) {
          options.own.files.push_back({Utf8(name), std::as_bytes(Array(*buffers++, *lengths++))});
        }
      });
}

void DefineConfigEntries(OrtApi& api) {
  using Options = OrtSessionOptions;
  Define(api.AddSessionConfigEntry,
         [](Options& options, std::string_view key, std::string_view value) {
           Require(!key.empty(), "the key of a config entry is empty");
           options.config[std::string(key)] = value;
         });
  Define(api.HasSessionConfigEntry, [](const Options& options, std::string_view key) {
    return options.config.contains(key) ? 1 : 0;
  });
  Define(api.GetSessionConfigEntry,
         [](const Options& options, std::string_view key, char* target, size_t& size) {
           const auto found = options.config.find(key);
           Require(found != options.config.end(), "there is no config entry \"", key, "\"");
           CopyIfFits(found->second, target, size);
         });
  Define(api.GetSessionOptionsConfigEntries,
         [](const Options& options) { return new OrtKeyValuePairs(options.config); });
}

}  // namespace

void DefineSessionOptionEntries(OrtApi& api) {
  using Options = OrtSessionOptions;
  DefineModelEntries(api);
  DefineConfigEntries(api);
  Define(api.CreateSessionOptions, [] { return new Options; });
  Define(api.CloneSessionOptions, [](const Options& options) { return new Options(options); });
  api.ReleaseSessionOptions = Delete;

  Define(api.SetIntraOpNumThreads,
         [](Options& options, int threads) { options.own.threads = std::max(threads, 0); });
  Define(api.DisablePerSessionThreads, [](Options& options) { options.has_own_threads = false; });
  Define(api.SetSessionGraphOptimizationLevel, [](Options& options, GraphOptimizationLevel level) {
    Require(level <= ORT_ENABLE_LAYOUT || level == ORT_ENABLE_ALL,
            "there is no optimization level ", static_cast<int>(level));
    options.own.optimize = level != ORT_DISABLE_ALL;
  });
  Define(api.SetOptimizedModelFilePath,
         [](Options& options, PathView path) { options.optimized_model_path = Utf8(path); });
  Define(api.EnableProfiling,
         [](Options& options, PathView prefix) { options.profile_prefix = Utf8(prefix); });
  Define(api.DisableProfiling, [](Options& options) { options.profile_prefix.reset(); });

  Define(api.SetSessionLogId, [](Options& options, std::string_view id) { options.log_id = id; });
  Define(api.SetSessionLogSeverityLevel,
         [](Options& options, int severity) { options.log_severity = severity; });
  Define(api.SetUserLoggingFunction,
         [](Options& options, OrtLoggingFunction function, void* parameter) {
           options.log_function = function;
           options.log_parameter = parameter;
         });

  Ignore(api.SetSessionLogVerbosityLevel);
  Ignore(api.SetSessionExecutionMode);
  Ignore(api.SetInterOpNumThreads);
  Ignore(api.EnableMemPattern);
  Ignore(api.DisableMemPattern);
  Ignore(api.EnableCpuMemArena);
  Ignore(api.DisableCpuMemArena);
  Ignore(api.SetDeterministicCompute);  // Tenon's results always are.
}

}  // namespace tenon::drop_in
