// tenon-sgemm [KEY=VALUE]... [ROWSxDEPTHxCOLUMNS]...
//
// Times the OpenCL provider's float32 MatMul against CLBlast on the same device, and against cuBLAS
// if it is installed. All start with their operands on the device. See docs/performance.md.

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "providers/opencl/device/discovery.h"
#include "tools/conformance/write_onnx.h"

namespace tenon::opencl {
namespace {

using Settings = std::map<std::string, std::string>;

struct Problem {
  Problem(int rows, int depth, int columns) : rows(rows), depth(depth), columns(columns) {
    std::mt19937 random(rows + depth + columns);
    for (const Value& matrix : {a, b}) {
      for (float& x : matrix.As<float>()) x = std::uniform_real_distribution<float>(-1, 1)(random);
    }
  }

  size_t result_bytes() const { return sizeof(float) * rows * columns; }

  int rows;
  int depth;
  int columns;
  Value a = Value::Allocate(kFloat32, {rows, depth});
  Value b = Value::Allocate(kFloat32, {depth, columns});
};

struct Contender {
  std::string name;
  std::function<void()> multiply;  // Returns only when the device has finished.
  std::function<void(float*)> read;
  std::vector<double> seconds{};
};

// Looks up a function in a shared library. Returns null if the library is not installed.
template <class Function>
Function* Find(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOW);
  return handle != nullptr ? reinterpret_cast<Function*>(dlsym(handle, name)) : nullptr;
}

Contender Tenon(const Problem& problem, const Settings& settings) {
  const std::string model =
      SerializeModel(conformance::Case{.opset = 18,
                                       .nodes = {{"MatMul", {"a", "b"}, {"c"}}},
                                       .inputs = {{"a", problem.a}, {"b", problem.b}},
                                       .outputs = {{"c"}}});
  const Session session(std::as_bytes(std::span(model)),
                        {.providers = {{"opencl", settings}}, .fallback = false});
  const std::vector<Input> inputs = {{"a", session.Upload("a", problem.a)},
                                     {"b", session.Upload("b", problem.b)}};
  const auto result = std::make_shared<Value>();
  return {"tenon",
          [=] {
            *result = {};
            *result = session.Run(inputs, {{.name = "c", .keep_on_device = true}})[0];
          },
          [=](float* target) { std::ranges::copy(result->Download().As<float>(), target); }};
}

void AddClblast(const Problem& problem, const Device& device, std::vector<Contender>& all) {
  auto* sgemm =
      Find<int(int, int, int, size_t, size_t, size_t, float, cl_mem, size_t, size_t, cl_mem, size_t,
               size_t, float, cl_mem, size_t, size_t, cl_command_queue*, cl_event*)>(
          "libclblast.so.1", "CLBlastSgemm");
  if (sgemm == nullptr) return;
  cl_context context =
      CreateChecked("open the device", clCreateContext, nullptr, 1, &device.id, nullptr, nullptr);
  cl_command_queue queue =
      CreateChecked("create a queue", clCreateCommandQueue, context, device.id, 0);
  const auto buffer = [&](size_t bytes, void* data) {
    return CreateChecked("allocate", clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, bytes, data);
  };
  cl_mem a = buffer(problem.a.view().bytes(), problem.a.view().data());
  cl_mem b = buffer(problem.b.view().bytes(), problem.b.view().data());
  cl_mem c = buffer(problem.result_bytes(), std::vector<char>(problem.result_bytes()).data());
  const auto multiply = [=]() mutable {
    constexpr int kRowMajor = 101;
    constexpr int kNoTranspose = 111;
    Check(sgemm(kRowMajor, kNoTranspose, kNoTranspose, problem.rows, problem.columns, problem.depth,
                1, a, 0, problem.depth, b, 0, problem.columns, 0, c, 0, problem.columns, &queue,
                nullptr),
          "run CLBlast");
    Check(clFinish(queue), "wait");
  };
  all.push_back({"CLBlast", multiply, [=](float* target) {
                   clEnqueueReadBuffer(queue, c, CL_TRUE, 0, problem.result_bytes(), target, 0,
                                       nullptr, nullptr);
                 }});
}

// Adds cuBLAS on CUDA's first device. Its matrices are column-major, so the operands are swapped.
void AddCublas(const Problem& problem, std::vector<Contender>& all) {
  auto* create = Find<int(void**)>("libcublas.so", "cublasCreate_v2");
  auto* allocate = Find<int(void**, size_t)>("libcudart.so", "cudaMalloc");
  void* handle = nullptr;
  if (create == nullptr || allocate == nullptr || create(&handle) != 0) return;
  auto* copy = Find<int(void*, const void*, size_t, int)>("libcudart.so", "cudaMemcpy");
  auto* wait = Find<int()>("libcudart.so", "cudaDeviceSynchronize");
  auto* sgemm = Find<int(void*, int, int, int, int, int, const float*, void*, int, void*, int,
                         const float*, void*, int)>("libcublas.so", "cublasSgemm_v2");
  constexpr int kCudaMemcpyDefault = 4;
  const auto buffer = [&](size_t bytes, const void* data) {
    void* memory = nullptr;
    Require(allocate(&memory, bytes) == 0, "CUDA is out of memory");
    if (data != nullptr) copy(memory, data, bytes, kCudaMemcpyDefault);
    return memory;
  };
  void* a = buffer(problem.a.view().bytes(), problem.a.view().data());
  void* b = buffer(problem.b.view().bytes(), problem.b.view().data());
  void* c = buffer(problem.result_bytes(), nullptr);
  const auto multiply = [=] {
    const float one = 1;
    const float zero = 0;
    sgemm(handle, 0, 0, problem.columns, problem.rows, problem.depth, &one, b, problem.columns, a,
          problem.depth, &zero, c, problem.columns);
    Require(wait() == 0, "cuBLAS failed");
  };
  all.push_back({"cuBLAS", multiply, [=](float* target) {
                   copy(target, c, problem.result_bytes(), kCudaMemcpyDefault);
                 }});
}

// Compares every 1009th element of the product with a sum in double precision.
void RequireCorrect(const Problem& problem, const Contender& contender) {
  std::vector<float> c(problem.result_bytes() / sizeof(float));
  contender.read(c.data());
  for (size_t i = 0; i < c.size(); i += 1009) {
    double sum = 0;
    for (size_t k = 0; k < static_cast<size_t>(problem.depth); ++k) {
      sum += double{problem.a.As<float>()[i / problem.columns * problem.depth + k]} *
             problem.b.As<float>()[k * problem.columns + i % problem.columns];
    }
    Require(std::abs(c[i] - sum) < 1e-6 * problem.depth, contender.name, " is wrong at element ",
            i);
  }
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void TimeContenders(const Problem& problem, Settings settings) {
  std::vector<Contender> all = {Tenon(problem, settings)};
  AddClblast(problem, ChooseDevice(settings["platform"], settings["device"]), all);
  AddCublas(problem, all);
  for (const Contender& contender : all) {
    contender.multiply();
    RequireCorrect(problem, contender);
  }
  for (int round = 0; round < 15; ++round) {
    for (Contender& contender : all) {
      contender.multiply();
      const auto start = std::chrono::steady_clock::now();
      contender.multiply();
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      contender.seconds.push_back(elapsed.count());
    }
  }
  std::printf("%dx%dx%d\n", problem.rows, problem.depth, problem.columns);
  for (const Contender& contender : all) {
    std::vector<double> ratios = contender.seconds;
    std::ranges::transform(ratios, all[0].seconds, ratios.begin(), std::divides());
    std::printf("  %-8s %10.1f GFLOP/s, in %.2f of Tenon's time\n", contender.name.c_str(),
                2e-9 * problem.rows * problem.depth * problem.columns / Median(contender.seconds),
                Median(ratios));
  }
  if (all.size() == 1) std::puts("  No peer was found. Debian's CLBlast is libclblast-dev.");
}

void Main(std::span<char*> words) {
  Settings settings;
  std::vector<Problem> problems;
  for (const std::string word : words) {
    int rows = 0;
    int depth = 0;
    int columns = 0;
    if (const size_t equals = word.find('='); equals != std::string::npos) {
      settings[word.substr(0, equals)] = word.substr(equals + 1);
      continue;
    }
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): five digits cannot overflow.
    const int count = std::sscanf(word.c_str(), "%5dx%5dx%5d", &rows, &depth, &columns);
    Require(count == 3 && std::min({rows, depth, columns}) > 0, word,
            " is neither KEY=VALUE nor ROWSxDEPTHxCOLUMNS");
    problems.emplace_back(rows, depth, columns);
  }
  if (problems.empty()) problems = {{1024, 1024, 1024}, {128, 768, 3072}};
  Settings choice = settings;
  const Device device = ChooseDevice(choice["platform"], choice["device"]);
  std::printf("%s, driver %s\n", device.name.c_str(), device.driver.c_str());
  for (const Problem& problem : problems) TimeContenders(problem, settings);
}

}  // namespace
}  // namespace tenon::opencl

int main(int argc, char** argv) {
  try {
    tenon::opencl::Main({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tenon-sgemm: %s\n", error.what());
    return 1;
  }
}
