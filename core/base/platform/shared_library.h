#pragma once

#include <filesystem>

namespace tenon::core {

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
// relative to the program's folder.
std::filesystem::path OwnFolder();

}  // namespace tenon::core
