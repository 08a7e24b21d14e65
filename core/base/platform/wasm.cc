// pages.h and process.h for WebAssembly, whose memory is one heap that never shrinks.

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "core/base/platform/pages.h"
#include "core/base/platform/process.h"
#include "tenon/types.hpp"

namespace tenon::core {

std::shared_ptr<void> AllocatePages(size_t bytes) {
  constexpr size_t kPage = 4096;
  void* start = nullptr;
  if (posix_memalign(&start, kPage, bytes) != 0) {
    Fail(TENON_OUT_OF_MEMORY, "out of memory for ", bytes, " bytes");
  }
  ClearPages(static_cast<std::byte*>(start), bytes);
  return {start, std::free};
}

void ClearPages(std::byte* start, size_t bytes) { std::fill_n(start, bytes, std::byte{0}); }

void TrimHeap() {}

int UsableProcessors(const std::string& /*root*/) {
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

uint32_t ForkGeneration() { return 0; }

}  // namespace tenon::core
