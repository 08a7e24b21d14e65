#include "core/base/platform/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "tenon/types.hpp"

namespace tenon::core {
namespace {

[[noreturn]] void FailToRead(int error) {
  Fail(error == ENOMEM ? TENON_OUT_OF_MEMORY : TENON_FILE_ERROR,
       "cannot read the file: ", std::generic_category().message(error));
}

}  // namespace

MappedFile::MappedFile(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) FailToRead(errno);
  const absl::Cleanup closer = [file] { close(file); };
  struct stat status = {};
  if (fstat(file, &status) != 0) FailToRead(errno);
  if (S_ISDIR(status.st_mode)) FailToRead(EISDIR);
  if (!S_ISREG(status.st_mode)) Fail(TENON_FILE_ERROR, "this is not a regular file");
  if (status.st_size == 0) return;
  void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  if (start == MAP_FAILED) FailToRead(errno);
  bytes_ = {static_cast<const std::byte*>(start), static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::Evict(std::span<const std::byte> part) const {
  const size_t into_page = (part.data() - bytes_.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(part.data()) - into_page, part.size() + into_page, MADV_DONTNEED);
}

void ReplaceFile(const std::string& path, std::span<const std::string_view> parts,
                 Readers readers) {
  constinit static std::atomic<uint32_t> count = 0;
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  const std::string temporary = Text(path, ".", getpid(), "-", now, "-", ++count);
  const int file = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                        readers == Readers::kOwner ? 0600 : 0666);
  bool written = file >= 0;
  for (std::string_view part : parts) {
    while (written && !part.empty()) {
      const ssize_t size = write(file, part.data(), part.size());
      written = size > 0;
      if (written) part.remove_prefix(size);
    }
  }
  if (file >= 0 && close(file) == 0 && written && rename(temporary.c_str(), path.c_str()) == 0) {
    return;
  }
  const int error = errno;
  if (file >= 0) unlink(temporary.c_str());
  Fail(TENON_FILE_ERROR, path, ": cannot write the file: ", std::generic_category().message(error));
}

}  // namespace tenon::core
