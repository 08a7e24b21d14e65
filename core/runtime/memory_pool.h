#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "core/graph/tensor.h"
#include "core/runtime/recent_need.h"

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
  // grows only for a run that does not fit it, however shapes change. It shrinks again once the
  // recent runs have all left half of its touched memory unused, and returns by how many bytes.
  size_t EndRun();

  size_t capacity() const { return capacity_; }
  // The most bytes that were in use since the last call.
  size_t TakePeak() { return std::exchange(peak_, used_); }

 private:
  struct Range {
    std::byte* start;
    size_t size;
  };

  void Free(Range range);
  void ReleaseRegions(size_t next_size);

  std::vector<std::shared_ptr<void>> regions_;
  std::vector<Range> free_;  // By address.
  size_t capacity_ = 0;
  size_t next_size_ = 0;  // Of the region to make after ReleaseRegions.
  RecentNeed recent_;     // How far into the only region the blocks reach.
  size_t blocks_ = 0;
  size_t used_ = 0;
  size_t peak_ = 0;
};

}  // namespace tenon::core
