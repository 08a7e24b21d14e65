#pragma once

#include <atomic>
#include <cstdint>

#include "tenon/provider.h"

namespace tenon::core {

// Runs one loop at a time on the calling thread and some workers. Workers start when first needed,
// spin briefly between loops and then sleep.
class ThreadPool {
 public:
  static constexpr int kMaxThreads = 1024;

  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // Calls `task` for each index below `count`, on at most `threads` threads. If the pool is busy,
  // as it is in a nested call, the caller runs them all.
  void ParallelFor(int threads, int64_t count, TenonTask task, void* user) noexcept;

 private:
  class Crew;

  Crew* CurrentCrew();

  std::atomic<Crew*> crew_ = nullptr;
};

}  // namespace tenon::core
