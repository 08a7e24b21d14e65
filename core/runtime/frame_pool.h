#pragma once

#include <cstdint>
#include <list>
#include <mutex>

#include "core/graph/memory_budget.h"
#include "core/runtime/frame.h"

namespace tenon::core {

// The frames of a session that wait for a run. The one that ran last is lent first, so those that
// a burst of callers left behind grow old, and are freed.
class FramePool {
  struct Entry {
    explicit Entry(const Program& program) : frame(program) {}

    Frame frame;
    uint64_t last_run = 0;
  };

 public:
  explicit FramePool(const MemoryBudget& budget) : budget_(budget) {}

  // A frame for one run. Nothing may refer to the frame's memory when the loan ends.
  class Loan {
   public:
    Loan(FramePool& pool, const Program& program);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

    Frame& frame() { return held_.front().frame; }

   private:
    FramePool& pool_;
    std::list<Entry> held_;  // A list, so that giving back allocates nothing.
  };

 private:
  const MemoryBudget& budget_;
  std::mutex mutex_;
  std::list<Entry> idle_;  // The latest first.
  uint64_t runs_ = 0;
};

}  // namespace tenon::core
