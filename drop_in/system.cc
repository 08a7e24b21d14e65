#include "drop_in/system.h"

#ifdef _WIN32
#define NOMINMAX
#include <windows.h>
#else
#include <dlfcn.h>
#endif

#include "tenon/types.hpp"

namespace tenon::drop_in {

#ifdef _WIN32

void* OpenLibrary(const std::filesystem::path& path) {
  void* library = LoadLibraryExW(path.c_str(), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH);
  if (library != nullptr) return library;
  Fail(TENON_PROVIDER_ERROR, "cannot load the library: Windows error ", GetLastError());
}

void* FindFunction(void* library, const char* name) {
  HMODULE module = library != nullptr ? static_cast<HMODULE>(library) : GetModuleHandleW(nullptr);
  return reinterpret_cast<void*>(GetProcAddress(module, name));
}

std::tm LocalTime(std::time_t seconds) {
  std::tm local = {};
  localtime_s(&local, &seconds);
  return local;
}

#else

void* OpenLibrary(const std::filesystem::path& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) Fail(TENON_PROVIDER_ERROR, "cannot load the library: ", dlerror());
  return library;
}

void* FindFunction(void* library, const char* name) {
  return dlsym(library != nullptr ? library : RTLD_DEFAULT, name);
}

std::tm LocalTime(std::time_t seconds) {
  std::tm local = {};
  localtime_r(&seconds, &local);
  return local;
}

#endif

}  // namespace tenon::drop_in
