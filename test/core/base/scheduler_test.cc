#include "core/base/scheduler.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <latch>
#include <thread>
#include <vector>

namespace tenon::core {
namespace {

template <class Task>
void Loop(Scheduler& pool, int threads, int64_t count, Task task) {
  const TenonTask call = [](void* user, int64_t index, int32_t worker) {
    (*static_cast<Task*>(user))(index, worker);
  };
  pool.ParallelFor(threads, count, call, &task);
}

// Returns only if that many threads take part.
void Meet(Scheduler& pool, int threads) {
  std::latch everyone(threads);
  Loop(pool, threads, threads, [&](int64_t, int) { everyone.arrive_and_wait(); });
}

TEST(Scheduler, RunsEachIndexOnceOnDistinctWorkers) {
  Scheduler pool;
  for (int round = 0; round < 2000; ++round) {
    const int threads = 1 + round % 5;
    std::vector<int> visits(round % 37);
    std::array<std::atomic<int>, 5> busy = {};
    Loop(pool, threads, std::ssize(visits), [&](int64_t index, int worker) {
      ASSERT_LT(worker, threads);
      EXPECT_EQ(++busy[worker], 1);
      ++visits[index];
      --busy[worker];
    });
    ASSERT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
  }
}

TEST(Scheduler, ServesNestedAndConcurrentCallers) {
  Scheduler pool;
  std::atomic<int> total = 0;
  const auto caller = [&] {
    for (int i = 0; i < 200; ++i) {
      Loop(pool, 3, 4, [&](int64_t, int) { Loop(pool, 3, 5, [&](int64_t, int) { ++total; }); });
    }
  };
  {
    const std::array<std::jthread, 3> callers = {std::jthread(caller), std::jthread(caller),
                                                 std::jthread(caller)};
  }
  EXPECT_EQ(total, 3 * 200 * 4 * 5);
}

TEST(Scheduler, WakesSleepersAndSpawnsWorkersAgainAfterFork) {
  Scheduler pool;
  Meet(pool, 3);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  Meet(pool, 3);
  const auto in_child = [&] {
    alarm(60);
    Meet(pool, 3);
    _exit(0);
  };
  EXPECT_EXIT(in_child(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace tenon::core
