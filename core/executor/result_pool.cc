#include "core/executor/result_pool.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/base/memory_budget.h"

namespace tenon::core {

Storage ResultPool::Allocate(size_t bytes) {
  constexpr size_t kLeast = size_t{32} << 10;
  if (bytes < kLeast) return AllocateHeap(bytes);
  recent_.Raise(run_bytes_ += bytes);
  if (bytes > 2 * recent_.most()) return AllocateHeap(bytes);
  // There are eight block sizes between two powers of two, so that a key-value cache that grows by
  // one token usually fits the same block.
  const size_t unit = std::bit_floor(bytes) / 8;
  Block block = {nullptr, (bytes + unit - 1) / unit * unit};
  {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(idle_, block.bytes, &Block::bytes);
    if (found != idle_.end()) block.memory = found->memory;
    // A new block takes the place of the oldest.
    if (!idle_.empty()) idle_.erase(found != idle_.end() ? found : idle_.begin());
  }
  Charge charge(block.memory ? bytes : 0);
  if (!block.memory) block.memory = AllocateHeap(block.bytes).owner;
  void* data = block.memory.get();
  auto give_back = [weak = weak_from_this(), block, charge = std::move(charge)](void*) {
    const std::shared_ptr<ResultPool> pool = weak.lock();
    if (!pool) return;
    const std::scoped_lock lock(pool->mutex_);
    if (pool->idle_.size() < pool->idle_.capacity()) pool->idle_.push_back(block);
  };
  return {data, {data, std::move(give_back)}, Memory::kHeap};
}

size_t ResultPool::EndRun() {
  run_bytes_ = 0;
  const size_t spare = recent_.EndRun();
  const std::scoped_lock lock(mutex_);
  if (spare > 0) idle_.clear();
  for (Block& block : idle_) ++block.idle_runs;
  std::erase_if(idle_, [](const Block& block) { return block.idle_runs >= RecentNeed::kRuns; });
  return spare;
}

}  // namespace tenon::core
