#include "core/base/platform/shared_library.h"

#include <dlfcn.h>
#ifdef __GLIBC__
#include <link.h>
#endif

#include <array>
#include <climits>
#include <cstdlib>

#include "tenon/types.hpp"

namespace tenon::core {

std::string PathVariable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

SharedLibrary::SharedLibrary(const std::filesystem::path& path)
    : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) {
    Fail(TENON_PROVIDER_ERROR, "cannot load a provider from ", path.native(), ": ", dlerror());
  }
}

SharedLibrary::~SharedLibrary() { dlclose(handle_); }

void* SharedLibrary::Find(const char* symbol) const { return dlsym(handle_, symbol); }

std::filesystem::path ProgramPath() {
  std::error_code no_proc;
  return std::filesystem::read_symlink("/proc/self/exe", no_proc);
}

std::filesystem::path OwnFolder() {
#ifdef __GLIBC__
  Dl_info info = {};
  link_map* library = nullptr;
  dladdr1(reinterpret_cast<void*>(&OwnFolder), &info, reinterpret_cast<void**>(&library),
          RTLD_DL_LINKMAP);
  if (library != nullptr && *library->l_name != '\0') {
    // The loader's origin is absolute, whereas the file name may be relative to a working folder
    // that has changed since.
    std::array<char, PATH_MAX> origin = {};
    dlinfo(library, RTLD_DI_ORIGIN, origin.data());
    return std::filesystem::path(origin.data()).lexically_normal();
  }
#endif
  return ProgramPath().parent_path().parent_path() / "lib";
}

}  // namespace tenon::core
