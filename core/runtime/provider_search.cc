#include "core/runtime/provider_search.h"

#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <vector>

#include "core/platform/shared_library.h"
#include "tenon/types.hpp"

namespace tenon::core {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "libtenon_";
constexpr std::string_view kSuffix = ".so";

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

}  // namespace

bool IsLibraryPath(std::string_view name) {
  return name.find('/') != std::string::npos || name.ends_with(kSuffix);
}

std::map<std::string, std::string> LibrariesByName() {
  std::map<std::string, std::string> found;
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

std::string LocateLibrary(const std::string& name) {
  if (IsLibraryPath(name)) return fs::absolute(name);
  const std::string file = Text(kPrefix, name, kSuffix);
  std::string folders;
  for (const fs::path& folder : SearchFolders()) {
    std::error_code unreadable;
    if (fs::exists(folder / file, unreadable)) return folder / file;
    folders += Text(folders.empty() ? "" : ", ", folder.native());
  }
  std::string names;
  for (const auto& [other, path] : LibrariesByName()) names += Text(" ", other);
  Fail(TENON_PROVIDER_ERROR, "there is no provider \"", name, "\": ", file, " is not in ", folders,
       " (TENON_PROVIDER_PATH adds folders)", names.empty() ? "" : "; found:", names);
}

}  // namespace tenon::core
