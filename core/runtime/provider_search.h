// Finding libtenon_NAME.so, on TENON_PROVIDER_PATH and then beside libtenon.

#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tenon::core {

bool IsLibraryPath(std::string_view name);

// The absolute path for a name or a path.
std::string LocateLibrary(const std::string& name);

// The first library of each name.
std::map<std::string, std::string> LibrariesByName();

}  // namespace tenon::core
