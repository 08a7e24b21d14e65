// How the host's threads reach a provider: for several callers at once, and in nested loops.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <tenon/provider.hpp>
#include <tenon/tenon.hpp>
#include <thread>
#include <vector>

namespace tenon {
namespace {

// Two parallel loops that go on until each has been served by three workers. Their tasks are short,
// so that a worker has the chance to move from one loop to the other.
class TwoLoops {
 public:
  void Run(const Context& context, size_t loop) {
    context.ParallelFor(100'000, [&](int64_t, int worker) {
      workers_[loop] |= 1U << worker;
      if (!AreBothServed()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    });
    // Without this, the second loop might get its workers only after the first had ended.
    if (!AreBothServed()) has_failed_ = true;
  }

  bool has_succeeded() const { return AreBothServed() && !has_failed_; }

 private:
  bool AreBothServed() const {
    return std::popcount(workers_[0].load()) >= 3 && std::popcount(workers_[1].load()) >= 3;
  }

  std::array<std::atomic<uint32_t>, 2> workers_ = {};
  std::atomic<bool> has_failed_ = false;
};

TwoLoops* current_loops = nullptr;

// The model's Relu gets x + 1, whose first element is the number of the caller's loop.
void RunOneLoop(KernelContext& context) {
  current_loops->Run(context, static_cast<size_t>(context.Input<float>(0)[0]));
  std::ranges::fill(context.Output<float>(0), 0);
}

void RunBothLoopsNested(KernelContext& context) {
  context.ParallelCalls(2, [](int64_t loop, const Context& own) {
    EXPECT_EQ(own.threads(), 4);
    current_loops->Run(own, loop);
  });
  std::ranges::fill(context.Output<float>(0), 0);
}

// Each task's scratch must survive the growing scratch of the calls nested in it.
void UseNestedScratch(KernelContext& context) {
  context.ParallelCalls(40, [](int64_t task, const Context& own) {
    const std::span mine(own.Scratch<int64_t>(100), 100);
    std::ranges::fill(mine, task);
    for (int64_t size = 1; size < 100'000; size *= 7) {
      own.ParallelCalls(1 + task % 2, [&](int64_t, const Context& inner) {
        std::fill_n(inner.Scratch<int64_t>(size), size, -1);
      });
    }
    EXPECT_EQ(std::ranges::count(mine, task), 100);
  });
  std::ranges::fill(context.Output<float>(0), 0);
}

template <void (*kRun)(KernelContext&)>
constexpr KernelDef kOneRelu[] = {{.op = "Relu", .types = {kFloat32}, .run = kRun}};

template <void (*kRun)(KernelContext&)>
Session OpenOnEightThreads() {
  static constexpr TenonProviderDef kProvider = DefineProvider<kOneRelu<kRun>>("looping");
  const Runtime runtime = Runtime::Create();
  runtime.AddProvider(kProvider);
  return Session(MODELS "/chain.onnx",
                 {.runtime = runtime, .threads = 8, .providers = {{"looping"}}});
}

void RunWithNumber(const Session& session, float number) {
  std::vector<float> x = {number - 1};
  session.Run({{"x", Value::Wrap(x, {1})}});
}

TEST(Concurrency, TwoCallersBothGetSeveralWorkersOfAPoolOfEight) {
  const Session session = OpenOnEightThreads<RunOneLoop>();
  TwoLoops loops;
  current_loops = &loops;
  {
    const std::jthread first([&] { RunWithNumber(session, 0); });
    // By now the first caller has taken every worker.
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    RunWithNumber(session, 1);
  }
  EXPECT_TRUE(loops.has_succeeded());
  current_loops = nullptr;
}

TEST(Concurrency, NestedCallsShareTheThreads) {
  TwoLoops loops;
  current_loops = &loops;
  RunWithNumber(OpenOnEightThreads<RunBothLoopsNested>(), 0);
  EXPECT_TRUE(loops.has_succeeded());
  current_loops = nullptr;
}

TEST(Concurrency, EachNestedCallHasItsOwnScratch) {
  RunWithNumber(OpenOnEightThreads<UseNestedScratch>(), 0);
}

}  // namespace
}  // namespace tenon
