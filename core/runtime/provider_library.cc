#include "core/runtime/provider_library.h"

#include <algorithm>
#include <cstddef>
#include <span>

#include "core/platform/process.h"
#include "core/runtime/sized.h"
#include "tenon/types.hpp"

namespace tenon::core {
namespace {

void RequireUsable(std::string_view origin, bool condition, std::string_view problem) {
  if (!condition) Fail(TENON_PROVIDER_ERROR, origin, " is not a usable provider: ", problem);
}

}  // namespace

ProviderLibrary::ProviderLibrary(const std::string& path) : library_(path) {
  auto* entry =
      reinterpret_cast<decltype(&TenonProviderEntry)>(library_->Find("TenonProviderEntry"));
  RequireUsable(path, entry != nullptr, "it does not export TenonProviderEntry");
  const TenonProviderDef* def = nullptr;
  try {
    def = entry(TENON_ABI_VERSION);
  } catch (...) {  // Its code must not be unloaded before the exception is gone.
    RequireUsable(path, false, "TenonProviderEntry threw an exception");
  }
  RequireUsable(path, def != nullptr, Text("it does not support ABI version ", TENON_ABI_VERSION));
  Read(def, path);
}

ProviderLibrary::ProviderLibrary(const TenonProviderDef* def) { Read(def, "the table"); }

void ProviderLibrary::Read(const TenonProviderDef* def, std::string_view origin) {
  const auto require = [&](bool condition, std::string_view problem) {
    RequireUsable(origin, condition, problem);
  };
  def_ = ReadSized(def);
  require(
      def_.abi_version >= 1 && def_.abi_version <= TENON_ABI_VERSION,
      Text("it has ABI version ", def_.abi_version, ", and this Tenon has ", TENON_ABI_VERSION));
  require(def_.name != nullptr && *def_.name != '\0', "it has no name");
  require(def_.kernel_count == 0 ||
              (def_.kernels != nullptr && def_.kernel_size >= offsetof(TenonKernelDef, kinds)),
          "it has no table of kernels, or does not give their size");
  const auto is_complete = [](const TenonEntry& entry) {
    return entry.key != nullptr && entry.value != nullptr;
  };
  require((def_.options != nullptr || def_.option_count == 0) &&
              std::ranges::all_of(std::span(def_.options, def_.option_count), is_complete),
          "an option has no name or no help");

  for (size_t i = 0; i < def_.kernel_count; ++i) {
    const void* source = reinterpret_cast<const std::byte*>(def_.kernels) + i * def_.kernel_size;
    TenonKernelDef& kernel =
        kernels_.emplace_back(ReadSized<TenonKernelDef>(source, def_.kernel_size));
    if (kernel.domain == nullptr) kernel.domain = "";
    require(kernel.op != nullptr && (kernel.prepare != nullptr || def_.compile != nullptr),
            Text("kernel ", i, " has no operator or no prepare function"));
  }
  def_.kernels = kernels_.data();
  def_.kernel_size = sizeof(TenonKernelDef);

  device_ = ReadSized(def_.device);
  if (def_.device != nullptr) {
    require(device_.allocate != nullptr && device_.release != nullptr &&
                device_.upload != nullptr && device_.download != nullptr,
            "its device lacks a function");
    def_.device = &device_;
  }
}

bool ProviderLibrary::IsInherited() const {
  if (def_.device == nullptr) return false;
  int64_t first = -1;
  return !opened_in_.compare_exchange_strong(first, ForkGeneration()) && first != ForkGeneration();
}

}  // namespace tenon::core
