#include "core/host/runtime.h"

#include "tenon/types.hpp"

#define LINKED(name) extern "C" decltype(TenonProviderEntry) tenon_provider_##name;
#include "kept/linked_providers.def"
#undef LINKED

namespace tenon::core {

Runtime::Runtime(const TenonRuntimeOptions& options) : options_(options) {
#define LINKED(name) \
  libraries_[#name] = std::make_unique<ProviderLibrary>(tenon_provider_##name(TENON_ABI_VERSION));
#include "kept/linked_providers.def"
#undef LINKED
}

const std::shared_ptr<Runtime>& Runtime::OfProcess() {
  // Never destroyed, because other threads may still be running sessions when the process exits.
  static const auto* const kRuntime =
      new std::shared_ptr(std::make_shared<Runtime>(TenonRuntimeOptions{}));
  return *kRuntime;
}

const ProviderLibrary& Runtime::Find(const std::string& name) {
  const std::string location = Locate(name);
  const std::scoped_lock lock(mutex_);
  if (!libraries_.contains(location)) {
    libraries_.emplace(location, std::make_unique<ProviderLibrary>(location));
  }
  return *libraries_[location];
}

void Runtime::Add(const TenonProviderDef* def) {
  auto library = std::make_unique<ProviderLibrary>(def);
  const std::string name = library->def().name;
  Require(!IsLibraryPath(name), "the name of the provider \"", name,
          "\" would be taken for a path");
  const std::scoped_lock lock(mutex_);
  Require(!libraries_.contains(name) && !LibrariesByName().contains(name),
          "there is a provider named \"", name, "\" already");
  libraries_.emplace(name, std::move(library));
}

std::string Runtime::Locate(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  return libraries_.contains(name) ? name : LocateLibrary(name);
}

std::vector<std::string> Runtime::LocateAll() {
  std::map<std::string, std::string> by_name = LibrariesByName();
  const std::scoped_lock lock(mutex_);
  for (const auto& [location, library] : libraries_) {
    if (!IsLibraryPath(location)) by_name[location] = location;
  }
  std::vector<std::string> locations;
  locations.reserve(by_name.size());
  for (const auto& [name, location] : by_name) locations.push_back(location);
  return locations;
}

}  // namespace tenon::core
