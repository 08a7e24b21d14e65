#include "core/executor/frame_pool.h"

#include <iterator>

namespace tenon::core {
namespace {

// A frame is freed once this many runs have gone by without it. Making it again costs about one
// cold run, which is negligible beside so many.
constexpr uint64_t kMostIdleRuns = 256;

}  // namespace

FramePool::Loan::Loan(FramePool& pool, const Program& program) : pool_(pool) {
  {
    const std::scoped_lock lock(pool.mutex_);
    if (!pool.idle_.empty()) held_.splice(held_.end(), pool.idle_, pool.idle_.begin());
  }
  if (held_.empty()) held_.emplace_back(program);
}

// A frame that is still in held_ at the end is freed after the lock has been released.
FramePool::Loan::~Loan() {
  frame().EndRun();
  const std::scoped_lock lock(pool_.mutex_);
  std::list<Entry>& idle = pool_.idle_;
  held_.front().last_run = ++pool_.runs_;
  // Under a memory limit, the idle frames together should not hold more than that limit.
  const size_t limit = pool_.budget_.limit();
  if (limit == 0 || idle.empty() || frame().capacity() <= limit / (idle.size() + 1)) {
    idle.splice(idle.begin(), held_);
  }
  if (pool_.runs_ - idle.back().last_run >= kMostIdleRuns) {
    held_.splice(held_.end(), idle, std::prev(idle.end()));
  }
}

}  // namespace tenon::core
