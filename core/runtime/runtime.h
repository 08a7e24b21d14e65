#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>

#include "core/runtime/provider_library.h"
#include "core/runtime/thread_pool.h"
#include "tenon/tenon.h"

namespace tenon::core {

// What sessions share: threads, loaded providers and the log.
class Runtime {
 public:
  explicit Runtime(const TenonRuntimeOptions& options) : options_(options) {}

  static const std::shared_ptr<Runtime>& OfProcess();

  // Stays loaded as long as the runtime.
  const ProviderLibrary& Load(const std::filesystem::path& path);

  ThreadPool& threads() { return threads_; }

  void Log(const char* message) const {
    if (options_.log != nullptr) options_.log(options_.log_user, message);
  }

 private:
  TenonRuntimeOptions options_;
  std::mutex mutex_;
  std::map<std::filesystem::path, ProviderLibrary> libraries_;
  ThreadPool threads_;
};

}  // namespace tenon::core
