#pragma once

#include <cstdint>
#include <list>
#include <mutex>

#include "core/base/memory_budget.h"
#include "core/executor/frame.h"

namespace tenon::core {

// Keeps a session's idle frames. The frame that ran last is lent first, so the extra frames that a
// burst of concurrent callers has left behind stay unused, and are freed after a while.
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
  std::list<Entry> idle_;  // The frame that ran last comes first.
  uint64_t runs_ = 0;
};

}  // namespace tenon::core
