#pragma once

#include <string>

#include "drop_in/entry.h"

struct OrtLogger {
  // Passes a message to the program's function, or else prints it, unless it is below `severity`.
  void Log(OrtLoggingLevel level, const std::string& message, const char* place = "") const;

  OrtLoggingLevel severity = ORT_LOGGING_LEVEL_WARNING;
  std::string id{};
  OrtLoggingFunction function = nullptr;
  void* parameter = nullptr;
};

// All environments share the process's runtime, and so its worker threads.
struct OrtEnv {
  OrtLogger logger;
  int threads = 0;  // For the sessions that have called DisablePerSessionThreads.
};
