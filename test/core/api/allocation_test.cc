// Fails each allocation of a load and of a run in turn, and counts what is not given back.

#include <gtest/gtest.h>

#include <optional>
#include <tuple>

#include "test/core/api/failing_heap.h"
#include "test/core/api/images.h"

namespace tenon {
namespace {

struct Trial {
  const char* name;
  const char* model;
  const char* provider = "cpu";
  int threads = 1;
};

constexpr Trial kTrials[] = {
    {"network", "network"},           {"control", "control"},
    {"external_data", "lookup"},      {"device", "network", PLUGINS "/libtenon_device.so"},
    {"threads", "network", "cpu", 2},
};

class Allocation : public testing::TestWithParam<std::tuple<Trial, bool>> {
 protected:
  Allocation() : trial_(std::get<0>(GetParam())), path_(Text(MODELS, "/", trial_.model, ".onnx")) {
    if (is_lookup()) input_ = Value::Wrap(kInt64, Dims{1}, &index_);
    expected_ = Bytes(Open().Run(inputs()));
  }

  bool is_lookup() const { return trial_.model == std::string_view("lookup"); }
  const char* folder() const { return is_lookup() ? MODELS "/data" : MODELS; }
  std::vector<Input> inputs() const { return {{is_lookup() ? "i" : "x", input_}}; }

  Session Open() const {
    return Session(path_, {.threads = trial_.threads,
                           .providers = {{trial_.provider}},
                           .data_folder = folder(),
                           .cache_folder = ""});
  }

  // Calls `attempt` with each failure armed in turn, until it needs no more allocations.
  void FailEach(const std::function<void(const std::function<void()>& arm)>& attempt) {
    const bool keeps_failing = std::get<1>(GetParam());
    int64_t successes = 0;
    const std::function<void()> arm = [&] { FailingHeap::Arm(successes, keeps_failing); };
    for (has_failed_ = true; has_failed_ && !HasFailure(); ++successes) {
      const int64_t before = FailingHeap::Balance();
      attempt(arm);
      const int64_t leaked = FailingHeap::Balance() - before;
      EXPECT_FALSE(HasFailure() || (leaked != 0 && successes > 0))
          << "allocation " << successes << " leaves " << leaked << " blocks";
    }
    EXPECT_GT(successes, 5);
  }

  // A failure may also be absorbed. Returns whether the call succeeded.
  bool Judge(TenonError* error) {
    has_failed_ = FailingHeap::Disarm();
    if (error == nullptr) return true;
    EXPECT_TRUE(has_failed_ && TenonErrorCode(error) == TENON_OUT_OF_MEMORY)
        << TenonErrorMessage(error);
    TenonErrorRelease(error);
    return false;
  }

  // Through the C API, so that only the library allocates. Nothing if the run fails.
  std::optional<std::string> Run(const TenonSession* session, const std::function<void()>& arm) {
    const TenonInput input = {is_lookup() ? "i" : "x", input_.get()};
    std::vector<TenonOutput> outputs;
    while (const TenonPort* port = TenonSessionOutput(session, outputs.size())) {
      outputs.push_back({port->name});
    }
    if (arm) arm();
    TenonError* error =
        TenonSessionRun(session, &input, 1, outputs.data(), outputs.size(), nullptr);
    const bool succeeded = arm ? Judge(error) : error == nullptr;
    std::vector<Value> values;
    for (const TenonOutput& output : outputs) {
      EXPECT_EQ(output.value != nullptr, succeeded);
      values.emplace_back(output.value);
    }
    return succeeded ? std::optional(Bytes(values)) : std::nullopt;
  }

  const Trial trial_;
  const std::string path_;
  const int64_t index_ = 7;
  Value input_ = RandomImages(1);
  std::string expected_;
  bool has_failed_ = false;
};

TEST_P(Allocation, InALoad) {
  const TenonProviderChoice provider = {trial_.provider};
  const TenonSessionOptions options = {.size = sizeof(TenonSessionOptions),
                                       .threads = trial_.threads,
                                       .providers = &provider,
                                       .provider_count = 1,
                                       .data_folder = folder(),
                                       .cache_folder = ""};
  FailEach([&](const std::function<void()>& arm) {
    TenonSession* session = nullptr;
    arm();
    if (Judge(TenonSessionOpen(path_.c_str(), &options, &session))) {
      EXPECT_TRUE(Run(session, nullptr) == expected_);
    }
    TenonSessionRelease(session);
  });
}

TEST_P(Allocation, InARun) {
  for (const bool is_warm : {false, true}) {
    FailEach([&](const std::function<void()>& arm) {
      const Session session = Open();
      if (is_warm) session.Run(inputs());
      EXPECT_TRUE(Run(session.get(), arm).value_or(expected_) == expected_);
      EXPECT_TRUE(Run(session.get(), nullptr) == expected_);
    });
  }
}

TEST_P(Allocation, OfABurstOfCallersIsGivenBack) {
  const Session session = Open();
  session.Run(inputs());
  // A run inside another needs a second frame, as a concurrent one does.
  std::function<void()> overlap = [&] { session.Run(inputs()); };
  const auto call = [](void* user) {
    (*static_cast<std::function<void()>*>(user))();
    return 0;
  };
  const TenonRunOptions options = {
      .size = sizeof(TenonRunOptions), .should_stop = call, .user = &overlap};
  session.Run(inputs());
  const int64_t before = FailingHeap::Balance();
  session.Run(inputs(), &options);
  for (int run = 0; run < 200; ++run) session.Run(inputs());
  EXPECT_GT(FailingHeap::Balance(), before);
  for (int run = 0; run < 60; ++run) session.Run(inputs());
  EXPECT_EQ(FailingHeap::Balance(), before);
}

INSTANTIATE_TEST_SUITE_P(Failing, Allocation,
                         testing::Combine(testing::ValuesIn(kTrials), testing::Bool()),
                         [](const auto& info) {
                           return Text(std::get<0>(info.param).name,
                                       std::get<1>(info.param) ? "_for_good" : "_once");
                         });

}  // namespace
}  // namespace tenon
