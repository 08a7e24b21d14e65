#include "core/base/platform/pages.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>

#include "tenon/types.hpp"

namespace tenon::core {

std::shared_ptr<void> AllocatePages(size_t bytes) {
  const bool huge = bytes >= kHugePage;
  const size_t mapped = huge ? bytes + kHugePage : bytes;
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) Fail(TENON_OUT_OF_MEMORY, "out of memory for ", bytes, " bytes");
  void* start = base;
  if (huge) {
    size_t space = mapped;
    std::align(kHugePage, bytes, start, space);
    madvise(start, bytes, MADV_HUGEPAGE);
  }
  return {start, [base, mapped](void*) { munmap(base, mapped); }};
}

void ClearPages(std::byte* start, size_t bytes) {
  const size_t head = std::min(bytes, -reinterpret_cast<uintptr_t>(start) % kHugePage);
  const size_t whole = (bytes - head) / kHugePage * kHugePage;
  if (whole > 0) madvise(start + head, whole, MADV_DONTNEED);
  std::fill_n(start, head, std::byte{0});
  std::fill(start + head + whole, start + bytes, std::byte{0});
}

void TrimHeap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace tenon::core
