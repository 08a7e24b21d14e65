#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "core/graph/tensor.h"

namespace tenon::core {

// Carves blocks out of a few large regions. A block returns when its storage is dropped, and the
// lowest one that fits is used first, so a run keeps to memory that is already in the cache.
// Serves one thread at a time, and must outlive its blocks.
class MemoryPool {
 public:
  MemoryPool() = default;
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;

  Storage Allocate(size_t bytes);

  // With every block returned, gives several regions up for one of their total size. The pool thus
  // grows only for a run that does not fit it, however shapes change.
  void Consolidate();

  size_t capacity() const { return capacity_; }
  // The most bytes that were in use since the last call.
  size_t TakePeak() { return std::exchange(peak_, used_); }

 private:
  struct Range {
    std::byte* start;
    size_t size;
  };

  void Free(Range range);

  std::vector<std::shared_ptr<void>> regions_;
  std::vector<Range> free_;  // By address.
  size_t capacity_ = 0;
  size_t consolidated_ = 0;  // The size of the region to make after Consolidate.
  size_t blocks_ = 0;
  size_t used_ = 0;
  size_t peak_ = 0;
};

}  // namespace tenon::core
