#include "test/core/api/failing_heap.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>
#include <utility>

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)
#pragma GCC visibility push(default)

namespace {

constinit thread_local int64_t successes_left = -1;
constinit thread_local bool fails_on = false;
constinit thread_local bool has_failed = false;
constinit std::atomic<int64_t> balance = 0;

bool Fails() {
  if (successes_left < 0) return false;
  if (successes_left-- > 0) return false;
  if (fails_on) successes_left = 0;
  errno = ENOMEM;
  return has_failed = true;
}

void* Counted(void* block) {
  if (block != nullptr) ++balance;
  return block;
}

}  // namespace

void tenon::FailingHeap::Arm(int64_t successes, bool keeps_failing) {
  successes_left = successes;
  fails_on = keeps_failing;
}

bool tenon::FailingHeap::Disarm() {
  successes_left = -1;
  return std::exchange(has_failed, false);
}

int64_t tenon::FailingHeap::Balance() { return balance; }

#ifdef __SANITIZE_ADDRESS__

// The sanitizer needs malloc and mmap for itself. It finds what a failure leaves dangling.
void* operator new(size_t size, std::align_val_t alignment) {
  void* block = nullptr;
  if (Fails() || posix_memalign(&block, static_cast<size_t>(alignment), size) != 0) {
    throw std::bad_alloc();
  }
  return Counted(block);
}
void* operator new(size_t size) { return operator new(size, std::align_val_t{16}); }
void operator delete(void* block) noexcept {
  if (block != nullptr) --balance;
  std::free(block);
}
void operator delete(void* block, size_t) noexcept { operator delete(block); }
void operator delete(void* block, std::align_val_t) noexcept { operator delete(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { operator delete(block); }
void* operator new(size_t size, const std::nothrow_t&) noexcept {
  return Counted(std::malloc(size));
}

#else

extern "C" {

void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);
void __libc_free(void*);

void* malloc(size_t size) noexcept { return Fails() ? nullptr : Counted(__libc_malloc(size)); }
void* calloc(size_t count, size_t size) noexcept {
  return Fails() ? nullptr : Counted(__libc_calloc(count, size));
}
void* realloc(void* block, size_t size) noexcept {
  return block == nullptr ? malloc(size) : Fails() ? nullptr : __libc_realloc(block, size);
}
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return Fails() ? nullptr : Counted(__libc_memalign(alignment, size));
}
int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  *block = aligned_alloc(alignment, size);
  return *block != nullptr ? 0 : ENOMEM;
}
void free(void* block) noexcept {
  if (block != nullptr) --balance;
  __libc_free(block);
}

void* mmap(void* place, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  if (Fails()) return MAP_FAILED;
  return Counted(
      reinterpret_cast<void*>(syscall(SYS_mmap, place, size, protection, flags, file, offset)));
}
int munmap(void* place, size_t size) noexcept {
  --balance;
  return static_cast<int>(syscall(SYS_munmap, place, size));
}

}  // extern "C"

#endif

#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)
