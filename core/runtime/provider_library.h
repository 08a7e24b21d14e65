#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/platform/shared_library.h"
#include "tenon/provider.h"

namespace tenon::core {

// A loaded provider's tables, checked and brought to this version's layout.
class ProviderLibrary {
 public:
  // Takes what LocateProvider returns.
  explicit ProviderLibrary(const std::filesystem::path& path);

  const TenonProviderDef& def() const { return def_; }
  const std::vector<TenonKernelDef>& kernels() const { return kernels_; }

 private:
  std::optional<SharedLibrary> library_;
  TenonProviderDef def_;
  TenonDevice device_;
  std::vector<TenonKernelDef> kernels_;
};

// The absolute path of the library for a provider's name or path. For a provider that is linked
// into this build, its name.
std::filesystem::path LocateProvider(const std::string& name);

// The providers that are linked in, and the first library of each other name on
// TENON_PROVIDER_PATH and beside libtenon.
std::vector<std::filesystem::path> ListProviders();

}  // namespace tenon::core
