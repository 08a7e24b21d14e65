#include "core/runtime/frame_pool.h"

#include <iterator>

namespace tenon::core {
namespace {

// Making a frame again costs about one cold run, which is little among this many.
constexpr uint64_t kMostIdleRuns = 256;

}  // namespace

FramePool::Loan::Loan(FramePool& pool, const Program& program) : pool_(pool) {
  {
    const std::scoped_lock lock(pool.mutex_);
    if (!pool.idle_.empty()) held_.splice(held_.end(), pool.idle_, pool.idle_.begin());
  }
  if (held_.empty()) held_.emplace_back(program);
}

// What is still held at the end is freed, outside the lock.
FramePool::Loan::~Loan() {
  frame().EndRun();
  const std::scoped_lock lock(pool_.mutex_);
  std::list<Entry>& idle = pool_.idle_;
  held_.front().last_run = ++pool_.runs_;
  // Under a limit, the frames that wait for a run share it.
  const size_t limit = pool_.budget_.limit();
  if (limit == 0 || idle.empty() || frame().capacity() <= limit / (idle.size() + 1)) {
    idle.splice(idle.begin(), held_);
  }
  if (pool_.runs_ - idle.back().last_run >= kMostIdleRuns) {
    held_.splice(held_.end(), idle, std::prev(idle.end()));
  }
}

}  // namespace tenon::core
