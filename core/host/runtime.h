#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/base/scheduler.h"
#include "core/host/prepared_data.h"
#include "core/host/provider_library.h"
#include "tenon/tenon.h"

namespace tenon::core {

// The state that sessions share: the worker threads, the loaded providers and the log.
class Runtime {
 public:
  explicit Runtime(const TenonRuntimeOptions& options);

  static const std::shared_ptr<Runtime>& OfProcess();

  // Loads a provider by its name or path. The library stays loaded as long as the runtime lives.
  const ProviderLibrary& Find(const std::string& name);

  // Registers a provider whose table is part of the application.
  void Add(const TenonProviderDef* def);

  // The absolute path of a provider's library, or its name if it has none.
  std::string Locate(const std::string& name);
  // Locates every provider that can be found by name.
  std::vector<std::string> LocateAll();

  Scheduler& scheduler() { return scheduler_; }

  OpenSessions& sessions() { return sessions_; }

  bool has_log() const { return options_.log != nullptr; }
  void Log(const char* message) const {
    if (options_.log != nullptr) options_.log(options_.log_user, message);
  }

 private:
  TenonRuntimeOptions options_;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<const ProviderLibrary>> libraries_;  // By their location.
  Scheduler scheduler_;
  OpenSessions sessions_;
};

}  // namespace tenon::core
