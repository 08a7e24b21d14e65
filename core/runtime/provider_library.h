#pragma once

#include <atomic>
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

  // Whether its device was opened before a fork that led to this process. A driver's threads and
  // handles do not survive that. The first call counts as opening it.
  bool IsInherited() const;

 private:
  void Read(const TenonProviderDef* def, std::string_view origin);

  std::optional<SharedLibrary> library_;
  TenonProviderDef def_;
  TenonDevice device_;
  std::vector<TenonKernelDef> kernels_;
  mutable std::atomic<int64_t> opened_in_ = -1;  // A ForkGeneration.
};

}  // namespace tenon::core
