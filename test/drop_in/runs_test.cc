// Run, RunAsync and I/O binding.

#include <array>
#include <future>
#include <thread>

#include "test/drop_in/fixture.h"

namespace {

using Runs = WithEnv;

Own<OrtRunOptions> NewRunOptions() {
  return {Get(Ort().CreateRunOptions), Ort().ReleaseRunOptions};
}

Own<OrtIoBinding> NewBinding(OrtSession* session) {
  return {Get(Ort().CreateIoBinding, session), Ort().ReleaseIoBinding};
}

std::vector<Own<OrtValue>> BoundOutputs(const OrtIoBinding* binding) {
  OrtValue** values = nullptr;
  size_t count = 0;
  Ok(Ort().GetBoundOutputValues(binding, Allocator(), &values, &count));
  std::vector<Own<OrtValue>> owned;
  std::transform(values, values + count, std::back_inserter(owned), OwnValue);
  if (count > 0) Ok(Ort().AllocatorFree(Allocator(), static_cast<void*>(values)));
  return owned;
}

TEST_F(Runs, GiveValuesThatOutliveTheSession) {
  const Own y = Compute(Open("affine"), {{"x", x}, {"shift", Numbers({2}, {0, 1})}});
  EXPECT_THAT(NumbersOf(y), ElementsAre(2, 7));
  EXPECT_THAT(DimsOf(y), ElementsAre(1, 2));
}

TEST_F(Runs, WriteIntoGivenValues) {
  std::vector<float> memory(4, -1);
  const Own fitting = Over(memory, {1, 2});
  OrtValue* output = fitting;
  Ok(TryRun(Open("affine"), {{"x", x}}, "y", &output));
  EXPECT_EQ(output, fitting);
  EXPECT_THAT(memory, ElementsAre(12, 26, -1, -1));
  const Own too_large = Over(memory, {2, 2});
  output = too_large;
  EXPECT_TRUE(Fails(TryRun(Open("affine"), {{"x", x}}, "y", &output)));

  const Own texts = Strings({""});
  output = texts;
  Ok(TryRun(Open("texts"), {{"a", Strings({"ab"})}}, "b", &output));
  EXPECT_EQ(TextAt(texts, 0), "abab");
}

TEST_F(Runs, RefuseBadInputsAndTheSessionStillWorks) {
  const Own session = Open("affine");
  OrtValue* none = nullptr;
  EXPECT_EQ(CodeOf(TryRun(session, {{"x", x}}, "absent", &none)), ORT_INVALID_ARGUMENT);
  EXPECT_EQ(CodeOf(TryRun(session, {{"absent", x}}, "y", &none)), ORT_INVALID_ARGUMENT);
  EXPECT_EQ(CodeOf(TryRun(session, {{"x", Numbers({2}, {1, 2})}}, "y", &none)),
            ORT_INVALID_ARGUMENT);
  EXPECT_EQ(CodeOf(TryRun(session, {{"x", Numbers<int64_t>({1, 2}, {1, 2})}}, "y", &none)),
            ORT_INVALID_ARGUMENT);
  EXPECT_TRUE(Fails(TryRun(session, {}, "y", &none)));
  EXPECT_TRUE(Fails(TryRun(session, {{"x", nullptr}}, "y", &none)));
  EXPECT_EQ(none, nullptr);
  EXPECT_THAT(NumbersOf(Compute(session, {{"x", x}})), ElementsAre(12, 26));
}

TEST(RunOptions, KeepWhatIsSet) {
  const Own options = NewRunOptions();
  Ok(Ort().RunOptionsSetRunLogSeverityLevel(options, 3));
  Ok(Ort().RunOptionsSetRunLogVerbosityLevel(options, 2));
  Ok(Ort().RunOptionsSetRunTag(options, "tag"));
  Ok(Ort().AddRunConfigEntry(options, "own.key", "value"));
  EXPECT_EQ(Get(Ort().RunOptionsGetRunLogSeverityLevel, options), 3);
  EXPECT_EQ(Get(Ort().RunOptionsGetRunLogVerbosityLevel, options), 2);
  EXPECT_STREQ(Get(Ort().RunOptionsGetRunTag, options), "tag");
  EXPECT_STREQ(Ort().GetRunConfigEntry(options, "own.key"), "value");
  EXPECT_EQ(Ort().GetRunConfigEntry(options, "absent"), nullptr);
}

TEST_F(Runs, AreTerminatedFromAnotherThread) {
  const Own session = Open("endless");
  const Own run_options = NewRunOptions();
  const Own start = Numbers({}, {3});
  OrtValue* output = nullptr;
  const auto run = [&](int64_t trips) {
    return TryRun(session, {{"n", Numbers<int64_t>({}, {trips})}, {"x", start}}, "y", &output,
                  run_options);
  };
  std::thread stopper([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    Ok(Ort().RunOptionsSetTerminate(run_options));
  });
  EXPECT_EQ(CodeOf(run(int64_t{1} << 60)), ORT_FAIL);
  stopper.join();
  Ok(Ort().RunOptionsUnsetTerminate(run_options));
  Ok(run(3));
  EXPECT_THAT(NumbersOf(OwnValue(output)), ElementsAre(-3));
}

TEST_F(Runs, CallBackWhenTheyAreAsynchronous) {
  Ok(Ort().SetIntraOpNumThreads(options, 2));
  const Own session = Open("affine");
  struct Call {
    const char* name;
    OrtValue* output = nullptr;
    std::promise<std::pair<OrtErrorCode, size_t>> done{};
  };
  const RunAsyncCallbackFn finish = [](void* call, OrtValue**, size_t count, OrtStatus* status) {
    auto done = std::move(static_cast<Call*>(call)->done);
    done.set_value({CodeOf(status), count});
  };
  std::array<Call, 4> calls = {Call{"y"}, Call{"absent"}, Call{"z"}, Call{"y"}};
  std::vector<std::future<std::pair<OrtErrorCode, size_t>>> results;
  const char* input_name = "x";
  const OrtValue* input = x;
  for (Call& call : calls) {
    results.push_back(call.done.get_future());
    Ok(Ort().RunAsync(session, nullptr, &input_name, &input, 1, &call.name, 1, &call.output, finish,
                      &call));
  }
  for (const size_t i : {0, 2, 3}) EXPECT_THAT(results[i].get(), testing::Pair(ORT_OK, 1));
  EXPECT_THAT(results[1].get(), testing::Pair(ORT_INVALID_ARGUMENT, 0));
  EXPECT_THAT(NumbersOf(OwnValue(calls[0].output)), ElementsAre(12, 26));
  EXPECT_THAT(NumbersOf(OwnValue(calls[2].output)), ElementsAre(-1, -2));
  EXPECT_THAT(NumbersOf(OwnValue(calls[3].output)), ElementsAre(12, 26));
}

TEST_F(Runs, UseWhatIsBound) {
  const Own session = Open("affine");
  const Own binding = NewBinding(session);
  std::vector<float> input = {1, 2};
  std::vector<float> z(2);
  Ok(Ort().BindInput(binding, "x", Over(input, {1, 2})));  // The binding keeps its own handle.
  Ok(Ort().BindOutput(binding, "z", Over(z, {1, 2})));
  Ok(Ort().BindOutputToDevice(binding, "y", CpuMemory()));
  EXPECT_TRUE(Fails(Ort().BindInput(binding, "absent", x)));
  input[1] = 4;
  Ok(Ort().SynchronizeBoundInputs(binding));
  Ok(Ort().RunWithBinding(session, nullptr, binding));
  Ok(Ort().SynchronizeBoundOutputs(binding));
  EXPECT_THAT(z, ElementsAre(-1, -4));
  const std::vector outputs = BoundOutputs(binding);
  ASSERT_EQ(outputs.size(), 2);
  EXPECT_EQ(Get(Ort().GetTensorData, outputs[0]), z.data());

  char* names = nullptr;
  size_t* lengths = nullptr;
  size_t count = 0;
  Ok(Ort().GetBoundOutputNames(binding, Allocator(), &names, &lengths, &count));
  EXPECT_EQ(std::string(names, 2), "zy");
  EXPECT_THAT(std::vector(lengths, lengths + count), ElementsAre(1, 1));
  Ok(Ort().AllocatorFree(Allocator(), names));
  Ok(Ort().AllocatorFree(Allocator(), lengths));

  Ort().ClearBoundInputs(binding);
  EXPECT_TRUE(Fails(Ort().RunWithBinding(session, nullptr, binding)));
  Ort().ClearBoundOutputs(binding);
  EXPECT_TRUE(BoundOutputs(binding).empty());
  EXPECT_THAT(NumbersOf(outputs[1]), ElementsAre(12, 32));
}

TEST_F(Runs, UpdateACacheThatIsBothPastAndPresent) {
  const Own session = Open("cached");
  const Own binding = NewBinding(session);
  std::vector<float> keys(32);
  std::vector<float> values(32);
  Ok(Ort().BindInput(binding, "past_key", Over(keys, {1, 1, 4, 8})));
  Ok(Ort().BindInput(binding, "past_value", Over(values, {1, 1, 4, 8})));
  Ok(Ort().BindOutputToDevice(binding, "y", CpuMemory()));
  Ok(Ort().BindOutput(binding, "key", Over(keys, {1, 1, 4, 8})));
  Ok(Ort().BindOutput(binding, "value", Over(values, {1, 1, 4, 8})));
  std::vector<float> expected(32);
  for (int32_t token = 0; token < 3; ++token) {
    const std::vector<float> row(8, static_cast<float>(token + 1));
    Ok(Ort().BindInput(binding, "q", Numbers({1, 1, 8}, row)));
    Ok(Ort().BindInput(binding, "lengths", Numbers<int32_t>({1}, {token})));
    Ok(Ort().BindInput(binding, "total", Numbers<int32_t>({}, {token + 1})));
    Ok(Ort().RunWithBinding(session, nullptr, binding));
    std::ranges::copy(row, expected.begin() + 8 * token);
    EXPECT_EQ(keys, expected);
    EXPECT_EQ(values, expected);
  }
  EXPECT_THAT(NumbersOf(BoundOutputs(binding)[0]), testing::Each(testing::FloatNear(3, 1e-3)));
}

}  // namespace
