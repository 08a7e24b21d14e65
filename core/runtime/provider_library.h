#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/platform/shared_library.h"
#include "tenon/provider.h"

namespace tenon::core {

// A loaded provider's tables, checked and brought to this version's layout.
class ProviderLibrary {
 public:
  explicit ProviderLibrary(const std::filesystem::path& path);

  const TenonProviderDef& def() const { return def_; }
  const std::vector<TenonKernelDef>& kernels() const { return kernels_; }

 private:
  SharedLibrary library_;
  TenonProviderDef def_;
  TenonDevice device_;
  std::vector<TenonKernelDef> kernels_;
};

// The library for a provider's name, or the path itself if it is one.
std::filesystem::path LocateProvider(const std::string& name);

// The first library of each name on TENON_PROVIDER_PATH and beside libtenon.
std::vector<std::filesystem::path> ListProviders();

}  // namespace tenon::core
