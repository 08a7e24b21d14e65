// Opening sessions with their options, and asking them about the model.

#include <fstream>
#include <sstream>

#include "test/drop_in/fixture.h"

namespace {

using Sessions = WithEnv;

std::string Contents(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

std::vector<int64_t> DimsOfInput(const OrtSession* session) {
  const Own type = OwnType(Get(Ort().SessionGetInputTypeInfo, session, size_t{0}));
  return DimsOf(Get(Ort().CastTypeInfoToTensorInfo, type));
}

TEST_F(Sessions, OpenFromFilesAndBytes) {
  const std::string path = ModelPath("affine");
  const Own shared(Get(Ort().CreatePrepackedWeightsContainer),
                   Ort().ReleasePrepackedWeightsContainer);
  const size_t size = Contents(path).size();
  for (OrtSession* opened :
       {Get(Ort().CreateSession, env, path.c_str(), nullptr),
        Get(Ort().CreateSessionFromArray, env, Contents(path).data(), size, options),
        Get(Ort().CreateSessionWithPrepackedWeightsContainer, env, path.c_str(), options, shared),
        Get(Ort().CreateSessionFromArrayWithPrepackedWeightsContainer, env, Contents(path).data(),
            size, options, shared)}) {
    const Own session(opened, Ort().ReleaseSession);
    const char* key = "ep.dynamic.workload_type";
    const char* value = "Default";
    Ok(Ort().SetEpDynamicOptions(session, &key, &value, 1));
    EXPECT_THAT(NumbersOf(Compute(session, {{"x", x}})), ElementsAre(12, 26));
  }
}

TEST_F(Sessions, FailWithACodeForEachCause) {
  EXPECT_EQ(CodeOfOpening(ModelPath("absent")), ORT_NO_SUCHFILE);
  EXPECT_EQ(CodeOfOpening(CUSTOM_OPS), ORT_INVALID_PROTOBUF);
  EXPECT_EQ(CodeOfOpening(ModelPath("unknown")), ORT_INVALID_GRAPH);
  EXPECT_NE(CodeOfOpening(ModelPath("custom")), ORT_OK);
}

TEST_F(Sessions, ListTheirPorts) {
  const Own session = Open("affine");
  constexpr size_t kFirst = 0;
  EXPECT_EQ(Get(Ort().SessionGetInputCount, session), 1);
  EXPECT_EQ(Get(Ort().SessionGetOutputCount, session), 2);
  EXPECT_EQ(Get(Ort().SessionGetOverridableInitializerCount, session), 1);
  EXPECT_EQ(Take(Get(Ort().SessionGetInputName, session, kFirst, Allocator())), "x");
  EXPECT_EQ(Take(Get(Ort().SessionGetOutputName, session, kFirst + 1, Allocator())), "z");
  EXPECT_EQ(Take(Get(Ort().SessionGetOverridableInitializerName, session, kFirst, Allocator())),
            "shift");
  char* none = nullptr;
  EXPECT_TRUE(Fails(Ort().SessionGetInputName(session, 1, Allocator(), &none)));

  const Own shift = OwnType(Get(Ort().SessionGetOverridableInitializerTypeInfo, session, kFirst));
  EXPECT_THAT(DimsOf(Get(Ort().CastTypeInfoToTensorInfo, shift)), ElementsAre(2));
  const Own y = OwnType(Get(Ort().SessionGetOutputTypeInfo, session, kFirst));
  const char* names[2] = {};
  Ok(Ort().GetSymbolicDimensions(Get(Ort().CastTypeInfoToTensorInfo, y), names, 2));
  EXPECT_THAT(std::vector<std::string>(names, names + 2), ElementsAre("batch", ""));
  EXPECT_THAT(DimsOfInput(session), ElementsAre(-1, 2));

  const OrtMemoryInfo* memories[3] = {};
  Ok(Ort().SessionGetMemoryInfoForInputs(session, memories, 1));
  Ok(Ort().SessionGetMemoryInfoForOutputs(session, memories + 1, 2));
  for (const OrtMemoryInfo* memory : memories) {
    EXPECT_STREQ(Get(Ort().MemoryInfoGetName, memory), "Cpu");
  }
}

TEST_F(Sessions, HaveMetadataThatOutlivesThem) {
  const Own metadata(Get(Ort().SessionGetModelMetadata, Open("affine")),
                     Ort().ReleaseModelMetadata);
  const auto text = [&](auto entry) { return Take(Get(entry, metadata, Allocator())); };
  EXPECT_EQ(text(Ort().ModelMetadataGetProducerName), "maker");
  EXPECT_EQ(text(Ort().ModelMetadataGetGraphName), "affine");
  EXPECT_EQ(text(Ort().ModelMetadataGetDomain), "org.example");
  EXPECT_EQ(text(Ort().ModelMetadataGetDescription), "größe");
  EXPECT_EQ(text(Ort().ModelMetadataGetGraphDescription), "inner");
  EXPECT_EQ(Get(Ort().ModelMetadataGetVersion, metadata), 7);
  EXPECT_EQ(Take(Get(Ort().ModelMetadataLookupCustomMetadataMap, metadata, Allocator(), "purpose")),
            "affine");
  EXPECT_EQ(Get(Ort().ModelMetadataLookupCustomMetadataMap, metadata, Allocator(), "absent"),
            nullptr);

  CountingAllocator own;
  char** keys = nullptr;
  int64_t count = 0;
  Ok(Ort().ModelMetadataGetCustomMetadataMapKeys(metadata, &own, &keys, &count));
  ASSERT_EQ(count, 1);
  EXPECT_STREQ(keys[0], "purpose");
  own.Free(&own, keys[0]);
  own.Free(&own, static_cast<void*>(keys));
  EXPECT_EQ(own.blocks, 0);
}

TEST_F(Sessions, GiveTheSameResultWithAnySettings) {
  Ok(Ort().SetSessionExecutionMode(options, ORT_PARALLEL));
  Ok(Ort().SetIntraOpNumThreads(options, 2));
  Ok(Ort().SetInterOpNumThreads(options, 2));
  Ok(Ort().SetDeterministicCompute(options, true));
  Ok(Ort().SetSessionGraphOptimizationLevel(options, ORT_DISABLE_ALL));
  EXPECT_TRUE(Fails(
      Ort().SetSessionGraphOptimizationLevel(options, static_cast<GraphOptimizationLevel>(50))));
  for (const auto toggle : {Ort().DisableMemPattern, Ort().DisableCpuMemArena,
                            Ort().EnableMemPattern, Ort().EnableCpuMemArena}) {
    Ok(toggle(options));
    EXPECT_THAT(NumbersOf(Compute(Open("affine"), {{"x", x}})), ElementsAre(12, 26));
  }
}

TEST_F(Sessions, OptionsKeepConfigEntriesAndClonesAreApart) {
  Ok(Ort().AddSessionConfigEntry(options, "own.key", "first"));
  const Own clone(Get(Ort().CloneSessionOptions, options), Ort().ReleaseSessionOptions);
  Ok(Ort().AddSessionConfigEntry(options, "own.later", "second"));
  EXPECT_EQ(GetText(Ort().GetSessionConfigEntry, clone, "own.key"), "first");
  EXPECT_EQ(Get(Ort().HasSessionConfigEntry, clone, "own.later"), 0);
  EXPECT_EQ(Get(Ort().HasSessionConfigEntry, options, "own.later"), 1);
  EXPECT_THROW(GetText(Ort().GetSessionConfigEntry, clone, "own.later"), std::runtime_error);
  const Own all(Get(Ort().GetSessionOptionsConfigEntries, options), Ort().ReleaseKeyValuePairs);
  EXPECT_STREQ(Ort().GetKeyValue(all, "own.later"), "second");
}

TEST_F(Sessions, FixFreeDimensions) {
  Ok(Ort().AddFreeDimensionOverrideByName(options, "batch", 3));
  Ok(Ort().AddFreeDimensionOverrideByName(options, "absent", 4));
  EXPECT_THAT(DimsOfInput(Open("affine")), ElementsAre(3, 2));
  OrtValue* none = nullptr;
  EXPECT_EQ(CodeOf(TryRun(Open("affine"), {{"x", x}}, "y", &none)), ORT_INVALID_ARGUMENT);
  options = NewOptions();
  Ok(Ort().AddFreeDimensionOverride(options, "data_batch", 5));
  EXPECT_THAT(DimsOfInput(Open("affine")), ElementsAre(5, 2));
}

TEST_F(Sessions, TakeInitializersFromTheProgram) {
  std::vector<float> scale = {5, 6};
  const Own value = Over(scale, {2});
  Ok(Ort().AddInitializer(options, "scale", value));
  Ok(Ort().AddInitializer(options, "of another model", value));
  EXPECT_TRUE(Fails(Ort().AddInitializer(options, "scale", value)));
  Ok(Ort().SetSessionGraphOptimizationLevel(options, ORT_DISABLE_ALL));
  EXPECT_THAT(NumbersOf(Compute(Open("affine"), {{"x", x}})), ElementsAre(15, 32));
}

TEST_F(Sessions, TakeExternalDataFromMemory) {
  const std::string path = ModelPath("external");
  std::vector<float> weights = {5, 6};
  const Own input = Numbers({2}, {1, 2});
  EXPECT_NE(CodeOfOpening(path), ORT_OK);
  const auto add = [&](const char* name, const OrtValue* value) {
    options = NewOptions();
    Ok(Ort().AddExternalInitializers(options, &name, &value, 1));
  };
  add("w", Over(weights, {2}));
  EXPECT_THAT(NumbersOf(Compute(Open("external"), {{"x", input}})), ElementsAre(6, 8));
  add("w", Over(weights, {1, 2}));
  EXPECT_NE(CodeOfOpening(path), ORT_OK);
  add("absent", Over(weights, {2}));
  EXPECT_NE(CodeOfOpening(ModelPath("affine")), ORT_OK);

  const auto add_file = [&](size_t length) {
    const char* name = "w.bin";
    char* bytes = reinterpret_cast<char*>(weights.data());
    options = NewOptions();
    Ok(Ort().AddExternalInitializersFromFilesInMemory(options, &name, &bytes, &length, 1));
  };
  add_file(8);
  EXPECT_THAT(NumbersOf(Compute(Open("external"), {{"x", input}})), ElementsAre(6, 8));
  add_file(7);
  EXPECT_NE(CodeOfOpening(path), ORT_OK);
}

TEST_F(Sessions, SaveAModelThatGivesTheSameResult) {
  const std::string name = IsTenon() ? "saved by Tenon" : "saved by the peer";
  std::filesystem::remove(ModelPath(name));
  Ok(Ort().SetOptimizedModelFilePath(options, ModelPath(name).c_str()));
  Open("affine");
  options = NewOptions();
  EXPECT_THAT(NumbersOf(Compute(Open(name), {{"x", x}})), ElementsAre(12, 26));
}

TEST_F(Sessions, WriteAProfile) {
  Ok(Ort().EnableProfiling(options, IsTenon() ? ORT_MODELS "/own" : ORT_MODELS "/peer"));
  const Own session = Open("affine");
  Compute(session, {{"x", x}}, "z");
  EXPECT_GT(Get(Ort().SessionGetProfilingStartTimeNs, session), 0);
  const std::string file = Take(Get(Ort().SessionEndProfiling, session, Allocator()));
  EXPECT_THAT(Contents(file), testing::AllOf(HasSubstr("\"model_run\""), HasSubstr("\"Neg\"")));
  EXPECT_TRUE(std::filesystem::remove(file));
  Ok(Ort().DisableProfiling(options));
  EXPECT_EQ(Take(Get(Ort().SessionEndProfiling, Open("affine"), Allocator())), "");
}

}  // namespace
