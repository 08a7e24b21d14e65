// Versions, statuses, environments, logging, providers and memory.

#include <span>

#include "test/drop_in/fixture.h"

namespace {

using Messages = std::vector<std::string>;

void Collect(void* messages, OrtLoggingLevel /*severity*/, const char* /*category*/, const char* id,
             const char* /*place*/, const char* message) {
  static_cast<Messages*>(messages)->push_back(std::string(id) + ": " + message);
}

void OpenAndRun(const OrtEnv* env, const OrtSessionOptions* options) {
  const Own session(Get(Ort().CreateSession, env, ModelPath("affine").c_str(), options),
                    Ort().ReleaseSession);
  EXPECT_THAT(NumbersOf(Compute(session, {{"x", Numbers({1, 2}, {1, 2})}})), ElementsAre(12, 26));
}

TEST(Library, ServesOldVersionsAndRefusesUnknownOnes) {
  EXPECT_THAT(Base().GetVersionString(), testing::MatchesRegex("1\\.[0-9]+\\.[0-9]+"));
  EXPECT_EQ(Base().GetApi(1), &Ort());
  EXPECT_EQ(Base().GetApi(1000), nullptr);
  EXPECT_EQ(Ort().GetTrainingApi(ORT_API_VERSION), nullptr);
}

TEST(Library, HasNoNullSlot) {
  const auto slots = [](const auto& table) {
    return std::span(reinterpret_cast<void* const*>(&table), sizeof(table) / sizeof(void*));
  };
  EXPECT_EQ(std::ranges::count(slots(Ort()), nullptr), 0);
  EXPECT_EQ(std::ranges::count(slots(*Ort().GetCompileApi()), nullptr), 0);
}

TEST(Library, NamesWhatItLacks) {
  if (!IsTenon()) GTEST_SKIP();
  EXPECT_THAT([] { Get(Ort().CreateCUDAProviderOptions); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("CreateCUDAProviderOptions")));
  EXPECT_EQ(CodeOf(Ort().GetCompileApi()->CompileModel(nullptr, nullptr)), ORT_NOT_IMPLEMENTED);
  using Slot = OrtStatus* (*)() noexcept;
  const Slot last_of_1_32 = reinterpret_cast<const Slot*>(Base().GetApi(32))[428];
  EXPECT_THAT([&] { Ok(last_of_1_32()); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("slot 428")));
}

TEST(Library, RefusesNullInsteadOfCrashing) {
  if (!IsTenon()) GTEST_SKIP();
  size_t count = 0;
  EXPECT_EQ(CodeOf(Ort().SessionGetInputCount(nullptr, &count)), ORT_INVALID_ARGUMENT);
  EXPECT_EQ(CodeOf(Ort().CreateSessionOptions(nullptr)), ORT_INVALID_ARGUMENT);
  EXPECT_EQ(CodeOf(Ort().AddSessionConfigEntry(NewOptions(), nullptr, "")), ORT_INVALID_ARGUMENT);
}

TEST(Status, KeepsItsCodeAndACopyOfItsMessage) {
  const Own status(Ort().CreateStatus(ORT_NO_MODEL, std::string(40, 'a').c_str()),
                   Ort().ReleaseStatus);
  EXPECT_EQ(Ort().GetErrorCode(status), ORT_NO_MODEL);
  EXPECT_EQ(Ort().GetErrorMessage(status), std::string(40, 'a'));
}

TEST(Env, LogsToTheProgramsFunctionAtItsLevel) {
  Messages messages;  // NOLINT(misc-const-correctness): the logger adds to it.
  const Own env(
      Get(Ort().CreateEnvWithCustomLogger, &Collect, &messages, ORT_LOGGING_LEVEL_ERROR, "own"),
      Ort().ReleaseEnv);
  Ok(Ort().EnableTelemetryEvents(env));
  Ok(Ort().DisableTelemetryEvents(env));
  Ok(Ort().SetLanguageProjection(env, ORT_PROJECTION_CPLUSPLUS));
  const Own options = NewOptions();
  OpenAndRun(env, options);
  EXPECT_THAT(messages, ElementsAre());
  Ok(Ort().UpdateEnvWithCustomLogLevel(env, ORT_LOGGING_LEVEL_INFO));
  Ok(Ort().SetSessionLogId(options, "named"));
  OpenAndRun(env, options);
  EXPECT_THAT(messages, testing::Contains(testing::StartsWith("named: ")));

  Messages of_session;
  Ok(Ort().SetUserLoggingFunction(options, Collect, &of_session));
  Ok(Ort().SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_VERBOSE));
  Ok(Ort().SetSessionLogVerbosityLevel(options, 1));
  OpenAndRun(env, options);
  EXPECT_FALSE(of_session.empty());
}

TEST(Env, LendsItsThreadsToSessions) {
  const Own threading(Get(Ort().CreateThreadingOptions), Ort().ReleaseThreadingOptions);
  Ok(Ort().SetGlobalIntraOpNumThreads(threading, 2));
  Ok(Ort().SetGlobalInterOpNumThreads(threading, 1));
  Ok(Ort().SetGlobalSpinControl(threading, 0));
  Ok(Ort().SetGlobalDenormalAsZero(threading));
  Ok(Ort().SetGlobalIntraOpThreadAffinity(threading, "1"));
  const Own options = NewOptions();
  Ok(Ort().DisablePerSessionThreads(options));
  constexpr OrtLoggingLevel kQuiet = ORT_LOGGING_LEVEL_FATAL;
  Messages messages;  // NOLINT(misc-const-correctness): the logger adds to it.
  const OrtEnvCreationOptions creation = {ORT_API_VERSION, kQuiet,  "c",
                                          nullptr,         nullptr, threading};
  const auto use = [&](OrtEnv* env) { OpenAndRun(Own(env, Ort().ReleaseEnv), options); };
  use(Get(Ort().CreateEnvWithGlobalThreadPools, kQuiet, "a", threading));
  use(Get(Ort().CreateEnvWithCustomLoggerAndGlobalThreadPools, &Collect, &messages, kQuiet, "b",
          threading));
  use(Get(Ort().CreateEnvWithOptions, &creation));
}

using Providers = WithEnv;

TEST_F(Providers, AreListed) {
  char** names = nullptr;
  int count = 0;
  Ok(Ort().GetAvailableProviders(&names, &count));
  EXPECT_THAT(Messages(names, names + count), testing::Contains("CPUExecutionProvider"));
  Ok(Ort().ReleaseAvailableProviders(names, count));
}

TEST_F(Providers, ThatAreAbsentAreRefusedAndTheOptionsStillWork) {
  EXPECT_TRUE(
      Fails(Ort().SessionOptionsAppendExecutionProvider(options, "QNN", nullptr, nullptr, 0)));
  const OrtCUDAProviderOptions cuda;
  EXPECT_TRUE(Fails(Ort().SessionOptionsAppendExecutionProvider_CUDA(options, &cuda)));
  using Append = OrtStatus* (*)(OrtSessionOptions*, int) noexcept;
  Ok(reinterpret_cast<Append>(Export("OrtSessionOptionsAppendExecutionProvider_CPU"))(options, 1));
  OpenAndRun(env, options);
}

TEST_F(Providers, IncludeOneDnnExactlyIfItCanBeChosen) {
  char** names = nullptr;
  int count = 0;
  Ok(Ort().GetAvailableProviders(&names, &count));
  const bool is_listed =
      std::ranges::count(Messages(names, names + count), "DnnlExecutionProvider") != 0;
  Ok(Ort().ReleaseAvailableProviders(names, count));
  OrtDnnlProviderOptions* dnnl = nullptr;
  bool is_chosen = !Fails(Ort().CreateDnnlProviderOptions(&dnnl));
  if (is_chosen) {
    Ok(Ort().UpdateDnnlProviderOptions(dnnl, nullptr, nullptr, 0));
    is_chosen = !Fails(Ort().SessionOptionsAppendExecutionProvider_Dnnl(options, dnnl));
    Ort().ReleaseDnnlProviderOptions(dnnl);
  }
  EXPECT_EQ(is_chosen, is_listed);
  OpenAndRun(env, options);
}

TEST_F(Providers, CanBeChosenByDeviceOrByPolicy) {
  const OrtEpDevice* const* devices = nullptr;
  size_t count = 0;
  Ok(Ort().GetEpDevices(env, &devices, &count));
  ASSERT_GE(count, 1);
  const OrtEpDevice* device = devices[count - 1];
  const OrtHardwareDevice* hardware = Ort().EpDevice_Device(device);
  EXPECT_STREQ(Ort().EpDevice_EpName(device), "CPUExecutionProvider");
  EXPECT_STRNE(Ort().EpDevice_EpVendor(device), "");
  EXPECT_EQ(Ort().HardwareDevice_Type(hardware), OrtHardwareDeviceType_CPU);
  EXPECT_NE(Ort().HardwareDevice_Vendor(hardware), nullptr);
  for (const OrtKeyValuePairs* pairs :
       {Ort().EpDevice_EpMetadata(device), Ort().EpDevice_EpOptions(device),
        Ort().HardwareDevice_Metadata(hardware)}) {
    EXPECT_EQ(Ort().GetKeyValue(pairs, "absent"), nullptr);
  }
  Ok(Ort().SessionOptionsAppendExecutionProvider_V2(options, env, &device, 1, nullptr, nullptr, 0));
  OpenAndRun(env, options);
  options = NewOptions();
  Ok(Ort().SessionOptionsSetEpSelectionPolicy(options,
                                              OrtExecutionProviderDevicePolicy_PREFER_CPU));
  OpenAndRun(env, options);
}

TEST(KeyValuePairs, AreAddedReplacedAndRemoved) {
  OrtKeyValuePairs* created = nullptr;
  Ort().CreateKeyValuePairs(&created);
  const Own pairs(created, Ort().ReleaseKeyValuePairs);
  Ort().AddKeyValuePair(pairs, "a", "1");
  Ort().AddKeyValuePair(pairs, "b", "2");
  Ort().AddKeyValuePair(pairs, "b", "3");
  Ort().RemoveKeyValuePair(pairs, "a");
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  size_t count = 0;
  Ort().GetKeyValuePairs(pairs, &keys, &values, &count);
  EXPECT_THAT(Messages(keys, keys + count), ElementsAre("b"));
  EXPECT_THAT(Messages(values, values + count), ElementsAre("3"));
  EXPECT_EQ(Ort().GetKeyValue(pairs, "a"), nullptr);
}

TEST(MemoryInfo, TellsWhatItWasGiven) {
  const Own arena(Get(Ort().CreateMemoryInfo, "Cpu", OrtArenaAllocator, 0, OrtMemTypeCPUInput),
                  Ort().ReleaseMemoryInfo);
  EXPECT_STREQ(Get(Ort().MemoryInfoGetName, arena), "Cpu");
  EXPECT_EQ(Get(Ort().MemoryInfoGetType, arena), OrtArenaAllocator);
  EXPECT_EQ(Get(Ort().MemoryInfoGetMemType, arena), OrtMemTypeCPUInput);
  EXPECT_NE(Get(Ort().CompareMemoryInfo, arena, CpuMemory()), 0);
  EXPECT_EQ(Get(Ort().CompareMemoryInfo, Get(Ort().AllocatorGetInfo, Allocator()), CpuMemory()), 0);

  const Own chip(Get(Ort().CreateMemoryInfo_V2, "Chip", OrtMemoryInfoDeviceType_NPU, 77U, 3,
                     OrtDeviceMemoryType_HOST_ACCESSIBLE, size_t{0}, OrtDeviceAllocator),
                 Ort().ReleaseMemoryInfo);
  OrtMemoryInfoDeviceType device = OrtMemoryInfoDeviceType_CPU;
  Ort().MemoryInfoGetDeviceType(chip, &device);
  EXPECT_EQ(device, OrtMemoryInfoDeviceType_NPU);
  EXPECT_EQ(Get(Ort().MemoryInfoGetId, chip), 3);
  EXPECT_EQ(Ort().MemoryInfoGetVendorId(chip), 77);
  EXPECT_EQ(Ort().MemoryInfoGetDeviceMemType(chip), OrtDeviceMemoryType_HOST_ACCESSIBLE);
}

using Allocators = WithEnv;

TEST_F(Allocators, OfASessionGiveAlignedMemoryOnTheHost) {
  const Own session = Open("affine");
  const Own allocator(Get(Ort().CreateAllocator, session, CpuMemory()), Ort().ReleaseAllocator);
  void* block = Get(Ort().AllocatorAlloc, allocator, size_t{1000});
  EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % 64, 0);
  std::fill_n(static_cast<char*>(block), 1000, 1);
  Ok(Ort().AllocatorFree(allocator, block));
  const Own stats(Get(Ort().AllocatorGetStats, allocator), Ort().ReleaseKeyValuePairs);
  EXPECT_EQ(Ort().GetKeyValue(stats, "absent"), nullptr);
  EXPECT_NE(Get(Ort().GetSharedAllocator, env, CpuMemory()), nullptr);

  const Own gpu(Get(Ort().CreateMemoryInfo, "Cuda", OrtDeviceAllocator, 0, OrtMemTypeDefault),
                Ort().ReleaseMemoryInfo);
  OrtAllocator* none = nullptr;
  EXPECT_EQ(CodeOf(Ort().CreateAllocator(session, gpu, &none)), ORT_INVALID_ARGUMENT);
}

TEST_F(Allocators, CanBeRegistered) {
  const char* key = "max_mem";
  const size_t value = 0;
  const Own by_keys(Get(Ort().CreateArenaCfgV2, &key, &value, size_t{1}), Ort().ReleaseArenaCfg);
  const Own by_position(Get(Ort().CreateArenaCfg, size_t{0}, -1, -1, -1), Ort().ReleaseArenaCfg);
  const Own arena(Get(Ort().CreateCpuMemoryInfo, OrtArenaAllocator, OrtMemTypeDefault),
                  Ort().ReleaseMemoryInfo);
  Ok(Ort().AddSessionConfigEntry(options, "session.use_env_allocators", "1"));
  Ok(Ort().CreateAndRegisterAllocator(env, arena, by_keys));
  OpenAndRun(env, options);
  Ok(Ort().UnregisterAllocator(env, arena));
  Ok(Ort().CreateAndRegisterAllocatorV2(env, "CPUExecutionProvider", arena, by_position, nullptr,
                                        nullptr, 0));
  Ok(Ort().UnregisterAllocator(env, arena));
  CountingAllocator own;
  Ok(Ort().RegisterAllocator(env, &own));
  Ok(Ort().UnregisterAllocator(env, own.memory));
  EXPECT_EQ(own.blocks, 0);
}

}  // namespace
