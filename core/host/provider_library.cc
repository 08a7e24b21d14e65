#include "core/host/provider_library.h"

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <span>

#include "core/base/features.h"
#include "core/base/platform/process.h"
#include "core/host/sized.h"
#include "tenon/paths.hpp"
#include "tenon/types.hpp"

namespace tenon::core {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> SearchFolders() {
  std::vector<fs::path> folders;
  const std::string list = PathVariable("TENON_PROVIDER_PATH");
  for (size_t start = 0, end = 0; start < list.size(); start = end + 1) {
    end = std::min(list.find(kPathSeparator, start), list.size());
    if (end > start) folders.push_back(fs::absolute(PathOf(list.substr(start, end - start))));
  }
  folders.push_back(OwnFolder());
  return folders;
}

void RequireUsable(std::string_view origin, bool condition, std::string_view problem) {
  if (!condition) Fail(TENON_PROVIDER_ERROR, origin, " is not a usable provider: ", problem);
}

}  // namespace

ProviderLibrary::ProviderLibrary(const std::string& path) : library_(PathOf(path)) {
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

bool IsLibraryPath(std::string_view name) {
  return name.find_first_of(kSlashes) != std::string::npos || name.ends_with(kLibrarySuffix);
}

std::map<std::string, std::string> LibrariesByName() {
  std::map<std::string, std::string> found;
  if (!kLoadsLibraries) return found;
  for (const fs::path& folder : SearchFolders()) {
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
      const std::string file = Utf8(entry.path().filename());
      if (file.starts_with(kProviderPrefix) && file.ends_with(kLibrarySuffix)) {
        found.emplace(Utf8(entry.path().stem()).substr(kProviderPrefix.size()), Utf8(entry.path()));
      }
    }
  }
  return found;
}

std::string LocateLibrary(const std::string& name) {
  if (!kLoadsLibraries) {
    Fail(TENON_PROVIDER_ERROR, "there is no provider \"", name,
         "\" in this build, which cannot load one");
  }
  if (IsLibraryPath(name)) return Utf8(fs::absolute(PathOf(name)));
  const std::string file = Text(kProviderPrefix, name, kLibrarySuffix);
  std::string folders;
  for (const fs::path& folder : SearchFolders()) {
    std::error_code unreadable;
    if (const fs::path path = folder / PathOf(file); fs::exists(path, unreadable)) {
      return Utf8(path);
    }
    folders += Text(folders.empty() ? "" : ", ", Utf8(folder));
  }
  std::string names;
  for (const auto& [other, path] : LibrariesByName()) names += Text(" ", other);
  Fail(TENON_PROVIDER_ERROR, "there is no provider \"", name, "\": ", file, " is not in ", folders,
       " (TENON_PROVIDER_PATH adds folders)", names.empty() ? "" : "; found:", names);
}

}  // namespace tenon::core
