#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/platform/shared_library.h"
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

 private:
  void Read(const TenonProviderDef* def, std::string_view origin);

  std::optional<SharedLibrary> library_;
  TenonProviderDef def_;
  TenonDevice device_;
  std::vector<TenonKernelDef> kernels_;
};

}  // namespace tenon::core
