// Loading shared libraries, and the names and places where each system has them.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tenon::core {

#ifdef _WIN32
inline constexpr std::string_view kProviderPrefix = "tenon_";
inline constexpr std::string_view kLibrarySuffix = ".dll";
inline constexpr std::string_view kSlashes = "/\\";
inline constexpr char kPathSeparator = ';';
#else
inline constexpr std::string_view kProviderPrefix = "libtenon_";
inline constexpr std::string_view kLibrarySuffix = ".so";
inline constexpr std::string_view kSlashes = "/";
inline constexpr char kPathSeparator = ':';
#endif

// An environment variable that holds paths, in UTF-8. It is empty if it is not set.
std::string PathVariable(const char* name);

class SharedLibrary {
 public:
  explicit SharedLibrary(const std::filesystem::path& path);
  SharedLibrary(const SharedLibrary&) = delete;
  SharedLibrary& operator=(const SharedLibrary&) = delete;
  ~SharedLibrary();

  // Null if there is no such symbol.
  void* Find(const char* symbol) const;

 private:
  void* handle_;
};

std::filesystem::path ProgramPath();

// The folder that libtenon was loaded from. If libtenon is linked into the program, this is ../lib
// relative to the program's folder, or on Windows that folder itself.
std::filesystem::path OwnFolder();

}  // namespace tenon::core
