#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace tenon::core {

// How many bytes a frame's latest runs have needed. A pool keeps memory for those runs, so shapes
// that alternate find it warm, and gives back what none of them has used.
class RecentNeed {
 public:
  // Faulting memory in again costs less than the run that fills it, which is little among so many.
  static constexpr size_t kRuns = 16;

  // Of the run in progress.
  void Raise(size_t bytes) { current_ = std::max(current_, bytes); }
  void EndRun() {
    ended_[next_] = current_;
    next_ = (next_ + 1) % kRuns;
    current_ = 0;
  }

  // Among the runs that have ended.
  size_t most() const { return std::ranges::max(ended_); }

 private:
  std::array<size_t, kRuns> ended_ = {};
  size_t next_ = 0;
  size_t current_ = 0;
};

}  // namespace tenon::core
