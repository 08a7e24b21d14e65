#include "core/base/memory_pool.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/base/memory_budget.h"
#include "core/base/platform/pages.h"

namespace tenon::core {
namespace {

// A new region doubles the pool, within these bounds.
constexpr size_t kLeastGrowth = size_t{256} << 10;
constexpr size_t kMostGrowth = size_t{256} << 20;

size_t RoundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

Storage MemoryPool::Allocate(size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
  // Separate blocks let the sanitizer see an overrun.
  Storage separate = AllocateHeap(bytes);
  separate.memory = Memory::kPool;
  return separate;
#endif
  Charge charge(bytes);
  const size_t size = RoundUp(std::max<size_t>(bytes, 1), kAlignment);
  // There is at most one gap for each block and region, so Free never has to allocate.
  if (const size_t gaps = blocks_ + regions_.size() + 2; gaps > free_.capacity()) {
    free_.reserve(2 * gaps);
  }
  const auto fits = [&](const Range& range) { return range.size >= size; };
  auto gap = std::ranges::find_if(free_, fits);
  if (gap == free_.end()) {
    const size_t wanted = std::max(
        {size, std::clamp(capacity_, kLeastGrowth, kMostGrowth), std::exchange(next_size_, 0)});
    const size_t rounded = RoundUp(wanted, wanted < kHugePage ? kLeastGrowth : kHugePage);
    regions_.push_back(AllocatePages(rounded));
    capacity_ += rounded;
    Free({static_cast<std::byte*>(regions_.back().get()), rounded});
    gap = std::ranges::find_if(free_, fits);
  }
  const Range block = {gap->start, size};
  *gap = {gap->start + size, gap->size - size};
  if (gap->size == 0) free_.erase(gap);
  if (regions_.size() == 1) {
    recent_.Raise(block.start + size - static_cast<std::byte*>(regions_[0].get()));
  }
  ++blocks_;
  used_ += size;
  peak_ = std::max(peak_, used_);
  auto give_back = [this, block, charge = std::move(charge)](void*) {
    --blocks_;
    used_ -= block.size;
    Free(block);
  };
  return {block.start, {block.start, std::move(give_back)}, Memory::kPool};
}

void MemoryPool::Free(Range range) {
  auto next = std::ranges::lower_bound(free_, range.start, {}, &Range::start);
  if (next != free_.end() && range.start + range.size == next->start) {
    range.size += next->size;
    next = free_.erase(next);
  }
  if (next != free_.begin() && std::prev(next)->start + std::prev(next)->size == range.start) {
    std::prev(next)->size += range.size;
  } else {
    free_.insert(next, range);
  }
}

size_t MemoryPool::EndRun() {
  if (blocks_ != 0) return 0;
  const size_t spare = recent_.EndRun();
  if (regions_.size() > 1) {
    ReleaseRegions(capacity_);
  } else if (spare > 0) {
    // The recent runs fit again, since the lowest gap is used first. The rest is room to grow.
    ReleaseRegions(2 * recent_.most());
  }
  return spare;
}

void MemoryPool::ReleaseRegions(size_t next_size) {
  regions_.clear();
  free_.clear();
  capacity_ = 0;
  next_size_ = next_size;
}

}  // namespace tenon::core
