#include "core/runtime/runtime.h"

namespace tenon::core {

const std::shared_ptr<Runtime>& Runtime::OfProcess() {
  // Never destroyed, because other threads may still be running sessions when the process exits.
  static const auto* const kRuntime =
      new std::shared_ptr(std::make_shared<Runtime>(TenonRuntimeOptions{}));
  return *kRuntime;
}

const ProviderLibrary& Runtime::Load(const std::filesystem::path& path) {
  const std::scoped_lock lock(mutex_);
  return libraries_.try_emplace(path, path).first->second;
}

}  // namespace tenon::core
