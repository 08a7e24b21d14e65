// Finding, loading and checking the shared libraries of providers.

#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/platform/shared_library.h"
#include "tenon/provider.h"

namespace tenon::core {

// A loaded provider's tables, checked and brought to this version's layout.
class ProviderLibrary {
 public:
  explicit ProviderLibrary(const std::string& path);
  explicit ProviderLibrary(const TenonProviderDef* def);
  ProviderLibrary(const ProviderLibrary&) = delete;
  ProviderLibrary& operator=(const ProviderLibrary&) = delete;

  const TenonProviderDef& def() const { return def_; }
  const std::vector<TenonKernelDef>& kernels() const { return kernels_; }

  // Whether the provider's device was opened in a parent process, before a fork. A driver's threads
  // and handles do not survive a fork. The first call of this function counts as opening the
  // device.
  bool IsInherited() const;

 private:
  void Read(const TenonProviderDef* def, std::string_view origin);

  std::optional<SharedLibrary> library_;
  TenonProviderDef def_;
  TenonDevice device_;
  std::vector<TenonKernelDef> kernels_;
  mutable std::atomic<int64_t> opened_in_ = -1;  // A ForkGeneration.
};

// A provider is found as libtenon_NAME.so, on TENON_PROVIDER_PATH and then beside libtenon.

// Whether a provider is given by the path of its library, and not by its name.
bool IsLibraryPath(std::string_view name);

// The absolute path of a provider's library, given its name or a path.
std::string LocateLibrary(const std::string& name);

// The path of every provider that can be found, by its name.
std::map<std::string, std::string> LibrariesByName();

}  // namespace tenon::core
