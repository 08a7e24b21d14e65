// What the tests of libonnxruntime.so share. The variable ORT_LIBRARY names the library.

#pragma once

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <map>

#include "test/drop_in/calls.h"

using testing::ElementsAre;
using testing::HasSubstr;

inline void* Export(const char* name) {
  static void* const library = dlopen(std::getenv("ORT_LIBRARY"), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error("cannot load $ORT_LIBRARY");
  return dlsym(library, name);
}

inline const OrtApiBase& Base() {
  return *reinterpret_cast<decltype(&OrtGetApiBase)>(Export("OrtGetApiBase"))();
}

inline const OrtApi& Ort() { return *Base().GetApi(ORT_API_VERSION); }

inline bool IsTenon() { return std::string_view(Ort().GetBuildInfoString()).starts_with("Tenon"); }

inline std::string ModelPath(const std::string& name) { return ORT_MODELS "/" + name + ".onnx"; }

inline OrtAllocator* Allocator() { return Get(Ort().GetAllocatorWithDefaultOptions); }

// Frees a text from the default allocator.
inline std::string Take(char* text) {
  const std::string copy = text;
  Ok(Ort().AllocatorFree(Allocator(), text));
  return copy;
}

inline Own<OrtValue> OwnValue(OrtValue* value) { return {value, Ort().ReleaseValue}; }
inline Own<OrtTypeInfo> OwnType(OrtTypeInfo* info) { return {info, Ort().ReleaseTypeInfo}; }

inline Own<OrtMemoryInfo> CpuMemory() {
  return {Get(Ort().CreateCpuMemoryInfo, OrtDeviceAllocator, OrtMemTypeDefault),
          Ort().ReleaseMemoryInfo};
}

inline Own<OrtSessionOptions> NewOptions() {
  return {Get(Ort().CreateSessionOptions), Ort().ReleaseSessionOptions};
}

inline Own<OrtValue> NewTensor(ONNXTensorElementDataType type, const std::vector<int64_t>& dims) {
  return OwnValue(Get(Ort().CreateTensorAsOrtValue, Allocator(), dims.data(), dims.size(), type));
}

template <class Number = float>
Own<OrtValue> Numbers(const std::vector<int64_t>& dims, const std::vector<Number>& numbers) {
  const Own value = NewTensor(std::is_same_v<Number, float> ? ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT
                              : sizeof(Number) == 4         ? ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32
                                                            : ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,
                              dims);
  std::ranges::copy(numbers, static_cast<Number*>(Get(Ort().GetTensorMutableData, value)));
  return value;
}

// Refers to a vector's memory.
inline Own<OrtValue> Over(std::vector<float>& numbers, const std::vector<int64_t>& dims) {
  return OwnValue(Get(Ort().CreateTensorWithDataAsOrtValue, CpuMemory(), numbers.data(),
                      numbers.size() * sizeof(float), dims.data(), dims.size(),
                      ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT));
}

inline Own<OrtValue> Strings(const std::vector<const char*>& texts) {
  const Own value = NewTensor(ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING, {std::ssize(texts)});
  Ok(Ort().FillStringTensor(value, texts.data(), texts.size()));
  return value;
}

inline Own<OrtValue> Composed(ONNXType kind, const std::vector<const OrtValue*>& items) {
  return OwnValue(Get(Ort().CreateValue, items.data(), items.size(), kind));
}

inline Own<OrtValue> ItemOf(const OrtValue* container, int index) {
  return OwnValue(Get(Ort().GetValue, container, index, Allocator()));
}

using Feeds = std::map<std::string, const OrtValue*>;

inline OrtStatus* TryRun(OrtSession* session, const Feeds& feeds, const char* name,
                         OrtValue** output, const OrtRunOptions* options = nullptr) {
  std::vector<const char*> names;
  std::vector<const OrtValue*> values;
  for (const auto& [input, value] : feeds) {
    names.push_back(input.c_str());
    values.push_back(value);
  }
  return Ort().Run(session, options, names.data(), values.data(), values.size(), &name, 1, output);
}

inline Own<OrtValue> Compute(OrtSession* session, const Feeds& feeds, const char* name = "y") {
  OrtValue* output = nullptr;
  Ok(TryRun(session, feeds, name, &output));
  return OwnValue(output);
}

// An allocator of the program's own, which counts the blocks that are out.
struct CountingAllocator : OrtAllocator {
  CountingAllocator() : OrtAllocator{.version = ORT_API_VERSION} {
    Alloc = [](OrtAllocator* self, size_t bytes) {
      ++static_cast<CountingAllocator*>(self)->blocks;
      return std::malloc(bytes);
    };
    Free = [](OrtAllocator* self, void* block) {
      --static_cast<CountingAllocator*>(self)->blocks;
      std::free(block);
    };
    Info = [](const OrtAllocator* self) -> const OrtMemoryInfo* {
      return static_cast<const CountingAllocator*>(self)->memory;
    };
  }

  Own<OrtMemoryInfo> memory = CpuMemory();
  int blocks = 0;
};

class WithEnv : public testing::Test {
 protected:
  Own<OrtSession> Open(const std::string& name) const {
    return {Get(Ort().CreateSession, env, ModelPath(name).c_str(), options), Ort().ReleaseSession};
  }

  OrtErrorCode CodeOfOpening(const std::string& path) const {
    OrtSession* session = nullptr;
    const OrtErrorCode code = CodeOf(Ort().CreateSession(env, path.c_str(), options, &session));
    Ort().ReleaseSession(session);
    return code;
  }

  Own<OrtEnv> env = {Get(Ort().CreateEnv, ORT_LOGGING_LEVEL_FATAL, "test"), Ort().ReleaseEnv};
  Own<OrtSessionOptions> options = NewOptions();
  Own<OrtValue> x = Numbers({1, 2}, {1, 2});
};
