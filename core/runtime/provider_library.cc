#include "core/runtime/provider_library.h"

#include <cstdlib>
#include <map>
#include <sstream>

#include "core/runtime/sized.h"
#include "tenon/types.hpp"

#define LINKED(name) extern "C" decltype(TenonProviderEntry) tenon_provider_##name;
#include "kept/linked_providers.def"
#undef LINKED

namespace tenon::core {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "libtenon_";
constexpr std::string_view kSuffix = ".so";

using Entry = decltype(&TenonProviderEntry);

struct Linked {
  const char* name;
  Entry entry;
};

constexpr std::initializer_list<Linked> kLinked = {
#define LINKED(name) {#name, tenon_provider_##name},
#include "kept/linked_providers.def"
#undef LINKED
};

Entry FindLinked(std::string_view name) {
  for (const auto& [linked, entry] : kLinked) {
    if (linked == name) return entry;
  }
  return nullptr;
}

std::vector<fs::path> SearchFolders() {
  std::vector<fs::path> folders;
  const char* variable = std::getenv("TENON_PROVIDER_PATH");
  std::istringstream list(variable != nullptr ? variable : "");
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.push_back(fs::absolute(folder));
  }
  folders.push_back(OwnFolder());
  return folders;
}

std::map<std::string, fs::path> ProvidersByName() {
  std::map<std::string, fs::path> found;
  for (const auto& [name, entry] : kLinked) found.emplace(name, name);
  for (const fs::path& folder : SearchFolders()) {
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
      const std::string file = entry.path().filename();
      if (file.starts_with(kPrefix) && file.ends_with(kSuffix)) {
        found.emplace(entry.path().stem().native().substr(kPrefix.size()), entry.path());
      }
    }
  }
  return found;
}

}  // namespace

ProviderLibrary::ProviderLibrary(const fs::path& path) {
  const auto require = [&](bool condition, std::string_view problem) {
    if (!condition) {
      Fail(TENON_PROVIDER_ERROR, path.native(), " is not a usable provider: ", problem);
    }
  };
  Entry entry = FindLinked(path.native());
  if (entry == nullptr) {
    entry = reinterpret_cast<Entry>(library_.emplace(path).Find("TenonProviderEntry"));
  }
  require(entry != nullptr, "it does not export TenonProviderEntry");
  const TenonProviderDef* def = entry(TENON_ABI_VERSION);
  require(def != nullptr, Text("it does not support ABI version ", TENON_ABI_VERSION));
  def_ = ReadSized(def);
  require(def_.abi_version >= 1 && def_.name != nullptr, "it states no ABI version or no name");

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

fs::path LocateProvider(const std::string& name) {
  if (FindLinked(name) != nullptr) return name;
  if (name.find('/') != std::string::npos || name.ends_with(kSuffix)) return fs::absolute(name);
  const std::string file = Text(kPrefix, name, kSuffix);
  std::string folders;
  for (const fs::path& folder : SearchFolders()) {
    std::error_code unreadable;
    if (fs::exists(folder / file, unreadable)) return folder / file;
    folders += Text(folders.empty() ? "" : ", ", folder.native());
  }
  std::string names;
  for (const auto& [other, path] : ProvidersByName()) names += Text(" ", other);
  Fail(TENON_PROVIDER_ERROR, "there is no provider \"", name, "\": ", file, " is not in ", folders,
       " (TENON_PROVIDER_PATH adds folders)", names.empty() ? "" : "; found:", names);
}

std::vector<fs::path> ListProviders() {
  std::vector<fs::path> paths;
  for (const auto& [name, path] : ProvidersByName()) paths.push_back(path);
  return paths;
}

}  // namespace tenon::core
