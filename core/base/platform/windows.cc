// All the headers of this folder, for Windows.

#define NOMINMAX
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#undef ReplaceFile

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "core/base/platform/files.h"
#include "core/base/platform/pages.h"
#include "core/base/platform/process.h"
#include "core/base/platform/shared_library.h"
#include "tenon/paths.hpp"
#include "tenon/types.hpp"

namespace tenon::core {
namespace {

// The words of the C library where it has some, since Windows' own are in the system's code page.
std::string Describe(DWORD error) {
  const auto condition = std::system_category().default_error_condition(static_cast<int>(error));
  return condition.category() == std::generic_category() ? condition.message()
                                                         : Text("Windows error ", error);
}

[[noreturn]] void FailToRead() {
  const DWORD error = GetLastError();
  Fail(error == ERROR_NOT_ENOUGH_MEMORY ? TENON_OUT_OF_MEMORY : TENON_FILE_ERROR,
       "cannot read the file: ", Describe(error));
}

std::filesystem::path FileOfModule(HMODULE module) {
  constexpr DWORD kLongestPath = 32768;
  std::wstring path(kLongestPath, L'\0');
  path.resize(GetModuleFileNameW(module, path.data(), kLongestPath));
  return path;
}

bool WriteAll(HANDLE file, std::string_view bytes) {
  for (DWORD size = 0; !bytes.empty(); bytes.remove_prefix(size)) {
    const auto wanted = static_cast<DWORD>(std::min<size_t>(bytes.size(), 1 << 30));
    if (WriteFile(file, bytes.data(), wanted, &size, nullptr) == 0) return false;
  }
  return true;
}

}  // namespace

MappedFile::MappedFile(const std::string& path) {
  // The flag lets a folder open too, so that it can be told from a file that is locked.
  HANDLE file = CreateFileW(PathOf(path).c_str(), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE,
                            nullptr, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  if (file == INVALID_HANDLE_VALUE) FailToRead();
  const absl::Cleanup close_file = [file] { CloseHandle(file); };
  BY_HANDLE_FILE_INFORMATION status = {};
  if (GetFileType(file) != FILE_TYPE_DISK || GetFileInformationByHandle(file, &status) == 0 ||
      (status.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) {
    Fail(TENON_FILE_ERROR, "this is not a regular file");
  }
  const size_t size = uint64_t{status.nFileSizeHigh} << 32 | status.nFileSizeLow;
  if (size == 0) return;
  HANDLE mapping = CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (mapping == nullptr) FailToRead();
  const absl::Cleanup close_mapping = [mapping] { CloseHandle(mapping); };
  const void* start = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0);
  if (start == nullptr) FailToRead();
  bytes_ = {static_cast<const std::byte*>(start), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) UnmapViewOfFile(bytes_.data());
}

// Unlocking pages that are not locked takes them out of the working set.
void MappedFile::Evict(std::span<const std::byte> part) const {
  VirtualUnlock(const_cast<std::byte*>(part.data()), part.size());
}

// The file gets the permissions of its folder, which for a user's own folders is that user alone.
void ReplaceFile(const std::string& path, std::span<const std::string_view> parts,
                 Readers /*readers*/) {
  constinit static std::atomic<uint32_t> count = 0;
  const std::filesystem::path temporary =
      PathOf(Text(path, ".", GetCurrentProcessId(), "-", GetTickCount64(), "-", ++count));
  HANDLE file = CreateFileW(temporary.c_str(), GENERIC_WRITE, 0, nullptr, CREATE_NEW,
                            FILE_ATTRIBUTE_NORMAL, nullptr);
  DWORD error = GetLastError();
  if (file != INVALID_HANDLE_VALUE) {
    const bool is_written =
        std::ranges::all_of(parts, [&](std::string_view part) { return WriteAll(file, part); });
    error = GetLastError();
    CloseHandle(file);
    if (is_written) {
      if (MoveFileExW(temporary.c_str(), PathOf(path).c_str(), MOVEFILE_REPLACE_EXISTING) != 0) {
        return;
      }
      error = GetLastError();
    }
    DeleteFileW(temporary.c_str());
  }
  Fail(TENON_FILE_ERROR, path, ": cannot write the file: ", Describe(error));
}

std::shared_ptr<void> AllocatePages(size_t bytes) {
  void* start = VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (start == nullptr) Fail(TENON_OUT_OF_MEMORY, "out of memory for ", bytes, " bytes");
  return {start, [](void* pages) { VirtualFree(pages, 0, MEM_RELEASE); }};
}

void ClearPages(std::byte* start, size_t bytes) { std::fill_n(start, bytes, std::byte{0}); }

void TrimHeap() {}

// The mask is empty if the process spans several groups of 64 processors.
int UsableProcessors(const std::string& /*root*/) {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  return own != 0 ? std::popcount(own)
                  : std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

uint32_t ForkGeneration() { return 0; }

std::string PathVariable(const char* name) {
  const wchar_t* value = _wgetenv(PathOf(name).c_str());
  return value != nullptr ? Utf8(value) : "";
}

// With these flags, the libraries that a provider needs may lie beside it, and none comes from the
// working folder.
SharedLibrary::SharedLibrary(const std::filesystem::path& path)
    : handle_(LoadLibraryExW(path.lexically_normal().c_str(), nullptr,
                             LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)) {
  if (handle_ != nullptr) return;
  const DWORD error = GetLastError();
  Fail(TENON_PROVIDER_ERROR, "cannot load a provider from ", Utf8(path), ": ",
       error == ERROR_MOD_NOT_FOUND    ? "it is missing, or a library that it needs is"
       : error == ERROR_BAD_EXE_FORMAT ? "it is not a library for this system"
                                       : Describe(error));
}

SharedLibrary::~SharedLibrary() { FreeLibrary(static_cast<HMODULE>(handle_)); }

void* SharedLibrary::Find(const char* symbol) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), symbol));
}

std::filesystem::path ProgramPath() { return FileOfModule(nullptr); }

std::filesystem::path OwnFolder() {
  HMODULE module = nullptr;
  GetModuleHandleExW(
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
      reinterpret_cast<const wchar_t*>(&OwnFolder), &module);
  return FileOfModule(module).parent_path();
}

}  // namespace tenon::core
