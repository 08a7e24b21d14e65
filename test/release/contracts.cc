// A provider whose results are right only while the host behaves as the first release's headers and
// manual say. It is built twice: with a kernel for each node, and with COMPILES_SUBGRAPHS as a
// provider of subgraphs.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <tenon/provider.hpp>
#include <thread>

namespace {

struct SessionState {
  explicit SessionState(const tenon::Options& /*options*/) {}

  std::atomic<int> infer_calls = 0;
};

void InferSameShape(tenon::Context& node) {
  ++node.provider<SessionState>().infer_calls;
  node.ShapeOutput(0, node.input(0).type(), node.input(0).shape());
}

// The slope of a LeakyRelu. The fallback differs from ONNX's default of 0.01 on purpose, so the
// result shows whether the host has filled in an attribute that the model omits.
float Slope(const tenon::NodeView& node) { return node.attributes().Float("alpha", 0.5F); }

// test.NestedLoops copies a matrix, with a parallel loop over the columns nested in one over the
// rows. It fails if a task of an inner loop runs on another thread than its row's task.
void NestedLoops(const tenon::Context& node, const float* x, float* y) {
  const int64_t columns = node.input(0).shape()[1];
  node.ParallelFor(node.input(0).shape()[0], [&](int64_t row, int /*worker*/) {
    const std::thread::id row_thread = std::this_thread::get_id();
    node.ParallelFor(columns, [&](int64_t column, int /*worker*/) {
      tenon::Require(std::this_thread::get_id() == row_thread, "a nested loop is not serial");
      // Only the first row is slow, so the other threads become idle and could take its tasks.
      if (row == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      y[row * columns + column] = x[row * columns + column];
    });
  });
}

void CheckLoweredMatMul(tenon::PrepareContext& node) {
  tenon::Require(node.attributes().String("activation", "LeakyRelu") == "LeakyRelu",
                 "its only activation is LeakyRelu");
  tenon::Require(!node.attributes().Flag("transB") && !node.input(3),
                 "it takes neither transposed weights nor a residual");
}

// MatMul and tenon.lowered.MatMul, for a matrix of weights and a vector as the bias.
void MatMul(const tenon::NodeView& node, const float* a, float* y) {
  const auto weights = node.input(1).As<const float>();
  const int64_t depth = node.input(1).shape()[0];
  const int64_t columns = node.input(1).shape()[1];
  const float slope = node.attributes().Find("activation") ? Slope(node) : 1;
  for (int64_t i = 0; i < node.output(0).count(); ++i) {
    float sum = node.input(2) ? node.input(2).As<const float>()[i % columns] : 0;
    for (int64_t k = 0; k < depth; ++k) {
      sum += a[i / columns * depth + k] * weights[k * columns + i % columns];
    }
    y[i] = sum < 0 ? slope * sum : sum;
  }
}

// Computes any node of the table, from the data of its first input into that of its output.
void Compute(const tenon::Context& node, const float* x, float* y) {
  const int64_t count = node.output(0).count();
  if (node.op() == "NestedLoops") {
    NestedLoops(node, x, y);
  } else if (node.op() == "CountInferCalls") {
    std::fill_n(y, count, static_cast<float>(node.provider<SessionState>().infer_calls));
  } else if (node.op() == "MatMul") {
    MatMul(node, x, y);
  } else if (node.op() == "Add") {
    const auto addend = node.input(1).As<const float>();
    for (int64_t i = 0; i < count; ++i) y[i] = x[i] + addend[i % addend.size()];
  } else {
    for (int64_t i = 0; i < count; ++i) y[i] = x[i] < 0 ? Slope(node) * x[i] : x[i];
  }
}

#ifdef COMPILES_SUBGRAPHS
constexpr void (*kRunNode)(tenon::KernelContext&) = nullptr;

void RunSubgraph(tenon::KernelContext& subgraph) {
  std::map<const TenonTensor*, float*> inner_values;
  const auto data = [&](tenon::TensorView value) {
    if (value.data() != nullptr) return static_cast<float*>(value.data());
    float*& memory = inner_values[value.get()];
    if (memory == nullptr) memory = subgraph.Scratch<float>(value.count());
    return memory;
  };
  for (size_t i = 0; i < subgraph.body_count(); ++i) {
    const tenon::Context node(subgraph, subgraph.body(i));
    Compute(node, data(node.input(0)), data(node.output(0)));
  }
}

tenon::Kernel Compile(tenon::PrepareContext& /*subgraph*/) { return {RunSubgraph}; }

constexpr auto kCompile = tenon::CompileWith<Compile>;
#else
void RunNode(tenon::KernelContext& node) {
  Compute(node, node.Input<float>(0).data(), node.Output<float>(0).data());
}

constexpr auto kRunNode = RunNode;
constexpr std::nullptr_t kCompile = nullptr;
#endif

constexpr tenon::TypeSet kFloat = {tenon::kFloat32};

constexpr tenon::KernelDef kKernels[] = {
    {.op = "Add", .types = kFloat, .run = kRunNode},
    {.op = "LeakyRelu", .types = kFloat, .run = kRunNode},
    {.op = "MatMul", .types = kFloat, .run = kRunNode},
    {.domain = tenon::kLoweredDomain,
     .op = "MatMul",
     .types = kFloat,
     .run = kRunNode,
     .check = CheckLoweredMatMul},
    {.domain = "test",
     .op = "CountInferCalls",
     .types = kFloat,
     .run = kRunNode,
     .infer = InferSameShape},
    {.domain = "test",
     .op = "NestedLoops",
     .types = kFloat,
     .run = kRunNode,
     .infer = InferSameShape},
};

}  // namespace

TENON_PROVIDER("contracts", kKernels, .create = tenon::CreateWith<SessionState>,
               .destroy = tenon::DestroyWith<SessionState>, .compile = kCompile);
