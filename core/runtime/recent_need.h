#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

namespace tenon::core {

// How many bytes a frame's latest runs have needed. A pool keeps memory for those runs, so shapes
// that alternate find it warm, and gives back what none of them has used.
class RecentNeed {
 public:
  // Faulting memory in again costs less than the run that fills it, which is little among so many.
  static constexpr size_t kRuns = 16;

  // Of the run in progress.
  void Raise(size_t bytes) { current_ = std::max(current_, bytes); }

  // How many bytes it is time to give back. That is none until the need has fallen to less than
  // half of what is held.
  size_t EndRun() {
    held_ = std::max(held_, current_);
    ended_[next_] = std::exchange(current_, 0);
    next_ = (next_ + 1) % kRuns;
    if (held_ <= kNegligible || held_ <= 2 * most()) return 0;
    return std::exchange(held_, most()) - most();
  }

  // Among the runs that have ended.
  size_t most() const { return std::ranges::max(ended_); }

 private:
  static constexpr size_t kNegligible = size_t{2} << 20;

  std::array<size_t, kRuns> ended_ = {};
  size_t next_ = 0;
  size_t current_ = 0;
  size_t held_ = 0;
};

}  // namespace tenon::core
