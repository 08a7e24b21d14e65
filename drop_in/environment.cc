// Environments, their threading options, and logging.

#include "drop_in/environment.h"

#include <cstdio>

struct OrtThreadingOptions {
  int threads = 0;
};

void OrtLogger::Log(OrtLoggingLevel level, const std::string& message, const char* place) const {
  if (level < severity) return;
  if (function != nullptr) {
    return function(parameter, level, "onnxruntime", id.c_str(), place, message.c_str());
  }
  std::fprintf(stderr, "[%c:tenon:%s] %s\n", "VIWEF"[std::clamp<int>(level, 0, 4)], id.c_str(),
               message.c_str());
}

namespace tenon::drop_in {
namespace {

OrtEnv* NewEnv(OrtLoggingFunction function, void* parameter, OrtLoggingLevel severity,
               const char* id, const OrtThreadingOptions* threading) {
  return new OrtEnv{{severity, id != nullptr ? id : "", function, parameter},
                    threading != nullptr ? threading->threads : 0};
}

}  // namespace

void DefineEnvironmentEntries(OrtApi& api) {
  Define(api.CreateEnv, [](OrtLoggingLevel severity, const char* id) {
    return NewEnv(nullptr, nullptr, severity, id, nullptr);
  });
  Define(api.CreateEnvWithCustomLogger,
         [](OrtLoggingFunction function, void* parameter, OrtLoggingLevel severity,
            const char* id) { return NewEnv(function, parameter, severity, id, nullptr); });
  Define(api.CreateEnvWithGlobalThreadPools,
         [](OrtLoggingLevel severity, const char* id, const OrtThreadingOptions* threading) {
           return NewEnv(nullptr, nullptr, severity, id, threading);
         });
  Define(api.CreateEnvWithCustomLoggerAndGlobalThreadPools,
         [](OrtLoggingFunction function, void* parameter, OrtLoggingLevel severity, const char* id,
            const OrtThreadingOptions* threading) {
           return NewEnv(function, parameter, severity, id, threading);
         });
  Define(api.CreateEnvWithOptions, [](const OrtEnvCreationOptions& options) {
    const int severity = options.logging_severity_level;
    Require(severity >= 0 && severity <= ORT_LOGGING_LEVEL_FATAL, "there is no severity ",
            severity);
    return NewEnv(options.custom_logging_function, options.custom_logging_param,
                  static_cast<OrtLoggingLevel>(severity), options.log_id,
                  options.threading_options);
  });
  api.ReleaseEnv = Delete;
  Define(api.UpdateEnvWithCustomLogLevel,
         [](OrtEnv& env, OrtLoggingLevel severity) { env.logger.severity = severity; });
  Ignore(api.EnableTelemetryEvents);  // Tenon has no telemetry.
  Ignore(api.DisableTelemetryEvents);
  Ignore(api.SetLanguageProjection);

  Define(api.CreateThreadingOptions, [] { return new OrtThreadingOptions; });
  api.ReleaseThreadingOptions = Delete;
  Define(api.SetGlobalIntraOpNumThreads,
         [](OrtThreadingOptions& options, int threads) { options.threads = threads; });
  Ignore(api.SetGlobalInterOpNumThreads);
  Ignore(api.SetGlobalSpinControl);
  Ignore(api.SetGlobalDenormalAsZero);
  Ignore(api.SetGlobalIntraOpThreadAffinity);

  Define(api.Logger_LogMessage, [](const OrtLogger& logger, OrtLoggingLevel level,
                                   std::string_view message, PathView file, int line,
                                   std::string_view function) {
    logger.Log(level, std::string(message), Text(Utf8(file), ":", line, " ", function).c_str());
  });
  Define(api.Logger_GetLoggingSeverityLevel,
         [](const OrtLogger& logger) { return logger.severity; });
}

}  // namespace tenon::drop_in
