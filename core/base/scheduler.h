// The worker threads that all sessions of a runtime share.

#pragma once

#include <atomic>
#include <cstdint>

#include "tenon/provider.h"

namespace tenon::core {

// Runs parallel loops, called jobs, on their callers' threads and on a pool of workers. Any number
// of jobs may run at once, and a task may start a job of its own.
//
// The pool grows on demand, up to the number of usable processors or the largest thread count that
// a job has asked for. If that is too few for all jobs, the workers spread evenly over them: with
// seven workers and two jobs of eight threads, one job gets three workers and the other four.
//
// An idle worker spins for a millisecond and then sleeps, so an idle process uses no processor.
class Scheduler {
 public:
  static constexpr int kMaxThreads = 1024;

  Scheduler() = default;
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  // Calls `task` for each index below `count`, on at most `threads` threads, and waits for all of
  // them. Each thread of the job has its own worker number, and the caller's is 0.
  void ParallelFor(int threads, int64_t count, TenonTask task, void* user) noexcept;

 private:
  class Pool;

  // The pool of this process, which is made on first use and again after a fork.
  Pool& CurrentPool();

  std::atomic<Pool*> pool_ = nullptr;
};

}  // namespace tenon::core
