#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/runtime/provider_library.h"
#include "core/runtime/thread_pool.h"
#include "tenon/tenon.h"

namespace tenon::core {

// What sessions share: threads, loaded providers and the log.
class Runtime {
 public:
  explicit Runtime(const TenonRuntimeOptions& options);

  static const std::shared_ptr<Runtime>& OfProcess();

  // By name or path. It stays loaded as long as the runtime.
  const ProviderLibrary& Find(const std::string& name);

  // Takes a table that is in the process already.
  void Add(const TenonProviderDef* def);

  // The absolute path of a provider's library, or its name if it has none.
  std::string Locate(const std::string& name);
  // The same for every provider that has a name.
  std::vector<std::string> LocateAll();

  ThreadPool& threads() { return threads_; }

  void Log(const char* message) const {
    if (options_.log != nullptr) options_.log(options_.log_user, message);
  }

 private:
  TenonRuntimeOptions options_;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<const ProviderLibrary>> libraries_;  // By their location.
  ThreadPool threads_;
};

}  // namespace tenon::core
