// The working memory of runs, which is kept warm from one run to the next.

#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "core/base/tensor.h"

namespace tenon::core {

// Tracks how many bytes the latest runs have needed. A pool keeps enough memory for those runs, so
// that inputs of alternating shapes cause no page faults, and gives back what none of them used.
class RecentNeed {
 public:
  // Faulting memory in again costs less than one run, so at most a sixteenth of the time.
  static constexpr size_t kRuns = 16;

  // Notes that the run in progress needs at least this many bytes.
  void Raise(size_t bytes) { current_ = std::max(current_, bytes); }

  // Returns how many bytes the pool should give back now. That is zero until the recent need has
  // fallen below half of what the pool holds.
  size_t EndRun() {
    held_ = std::max(held_, current_);
    ended_[next_] = std::exchange(current_, 0);
    next_ = (next_ + 1) % kRuns;
    if (held_ <= kNegligible || held_ <= 2 * most()) return 0;
    return std::exchange(held_, most()) - most();
  }

  // The largest need among the last kRuns runs that have ended.
  size_t most() const { return std::ranges::max(ended_); }

 private:
  static constexpr size_t kNegligible = size_t{2} << 20;

  std::array<size_t, kRuns> ended_ = {};
  size_t next_ = 0;
  size_t current_ = 0;
  size_t held_ = 0;
};

// Carves blocks out of a few large regions. A block returns when its storage is dropped, and the
// lowest one that fits is used first, so a run keeps to memory that is already in the cache.
// Serves one thread at a time, and must outlive its blocks.
class MemoryPool {
 public:
  MemoryPool() = default;
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;

  Storage Allocate(size_t bytes);

  // Call this when a run has returned all its blocks. It replaces several regions by one of their
  // total size, so the pool grows only for a run that does not fit it, however shapes change. The
  // pool shrinks once all recent runs have left half of its touched memory unused. Returns the
  // number of bytes by which it shrank.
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
  std::vector<Range> free_;  // The gaps between blocks, sorted by address.
  size_t capacity_ = 0;
  size_t next_size_ = 0;  // The size of the first region after ReleaseRegions.
  RecentNeed recent_;     // Tracks how far into the region the blocks reach.
  size_t blocks_ = 0;
  size_t used_ = 0;
  size_t peak_ = 0;
};

}  // namespace tenon::core
