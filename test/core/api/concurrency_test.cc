// Many callers of one session get what a single caller gets.

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "test/core/api/images.h"

namespace tenon {
namespace {

constexpr int kCallers = 8;
constexpr int kShapes = 64;

void OnAllCallers(const std::function<void(int caller)>& body) {
  std::vector<std::jthread> callers;
  callers.reserve(kCallers);
  for (int caller = 0; caller < kCallers; ++caller) callers.emplace_back(body, caller);
}

struct Trial {
  const char* name;
  const char* provider;
  const char* model;
  int runs;
};

#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
constexpr int kRuns = 400;
#else
constexpr int kRuns = 10'000;
#endif

constexpr Trial kTrials[] = {
    {"cpu", "cpu", "network", kRuns},
    {"control", "cpu", "control", kRuns},
    {"device", PLUGINS "/libtenon_device.so", "network", kRuns / 10},
    {"blas", "blas", "network", kRuns},
    {"dnnl", "dnnl", "network", kRuns / 4},
    {"opencl", "opencl", "network", kRuns / 25},
};

bool IsBuilt(const char* provider) {
  const TenonProviderVisitor ignore = [](void*, const char*, const TenonProviderDef*, const char*) {
  };
  TenonError* error = TenonRuntimeVisitProviders(nullptr, provider, ignore, nullptr);
  TenonErrorRelease(error);
  return error == nullptr;
}

using OneSession = testing::TestWithParam<Trial>;

TEST_P(OneSession, ServesEightCallersWithRandomShapes) {
  const Trial trial = GetParam();
  if (!IsBuilt(trial.provider)) GTEST_SKIP();
  const Session session(Text(MODELS, "/", trial.model, ".onnx"),
                        {.threads = 3, .providers = {{trial.provider}}, .memory_limit = 1 << 30});
  std::vector<Value> inputs;
  std::vector<std::string> expected(kShapes);
  for (int seed = 0; seed < kShapes; ++seed) {
    expected[seed] = Bytes(session.Run({{"x", inputs.emplace_back(RandomImages(seed))}}));
  }
  std::atomic<int> wrong = 0;
  OnAllCallers([&](int caller) {
    std::minstd_rand random(caller + 1);
    for (int run = 0; run < trial.runs / kCallers; ++run) {
      const size_t which = random() % kShapes;
      if (run % 50 == caller) {
        const TenonRunOptions late = {.size = sizeof(TenonRunOptions), .timeout = 1e-9};
        EXPECT_THROW(session.Run({{"x", inputs[which]}}, &late), Error);
      }
      if (Bytes(session.Run({{"x", inputs[which]}})) != expected[which]) ++wrong;
    }
  });
  EXPECT_EQ(wrong, 0);
}

INSTANTIATE_TEST_SUITE_P(Concurrency, OneSession, testing::ValuesIn(kTrials),
                         [](const auto& trial) { return trial.param.name; });

TEST(Concurrency, SessionsOpenAndCloseWhileTheirResultsPassBetweenThreads) {
  const Value input = RandomImages(3);
  std::vector<std::vector<Value>> results(kCallers);
  const auto run = [&](const Runtime& runtime) {
    return Session(MODELS "/network.onnx", {.runtime = runtime, .threads = 2}).Run({{"x", input}});
  };
  for (int round = 0; round < 4; ++round) {
    const Runtime runtime = Runtime::Create();
    OnAllCallers([&](int caller) { results[(caller + round) % kCallers] = run(runtime); });
  }
  for (const std::vector<Value>& outputs : results) EXPECT_EQ(Bytes(outputs), Bytes(run({})));
}

}  // namespace
}  // namespace tenon
