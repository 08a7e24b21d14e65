// A chip that has only quantized matrix products, and compiles subgraphs of them.

#include <algorithm>
#include <cmath>
#include <map>
#include <tenon/provider.hpp>
#include <vector>

namespace {

using tenon::Quantization;

float Scale(const Quantization& operand) { return operand.scale.As<const float>()[0]; }

int Zero(const Quantization& operand) {
  return operand.zero_point ? operand.zero_point.As<const uint8_t>()[0] : 0;
}

void Check(tenon::PrepareContext& node) {
  for (const Quantization& operand :
       {Quantization::OfInput(node, 0), Quantization::OfInput(node, 1),
        Quantization::OfOutput(node)}) {
    tenon::Require(operand.scale && operand.scale.count() == 1, "it takes one scale for a tensor");
  }
  tenon::Require(node.input(1).type() == tenon::kUint8 && node.output(0).type() == tenon::kUint8 &&
                     node.input(1).rank() == 2,
                 "it takes matrices of uint8");
}

void MatMul(const tenon::NodeView& node, const uint8_t* a, const uint8_t* b, uint8_t* y) {
  const Quantization left = Quantization::OfInput(node, 0);
  const Quantization right = Quantization::OfInput(node, 1);
  const Quantization result = Quantization::OfOutput(node);
  const int64_t depth = node.input(1).shape()[0];
  const int64_t columns = node.input(1).shape()[1];
  for (int64_t i = 0; i < node.output(0).count(); ++i) {
    int sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      sum +=
          (a[i / columns * depth + k] - Zero(left)) * (b[k * columns + i % columns] - Zero(right));
    }
    const long steps = std::lround(sum * Scale(left) * Scale(right) / Scale(result));
    y[i] = std::clamp<long>(steps + Zero(result), 0, 255);
  }
}

void Run(tenon::KernelContext& subgraph) {
  std::map<const TenonTensor*, uint8_t*> inner;
  const auto data = [&](tenon::TensorView value) {
    if (value.data() != nullptr) return static_cast<uint8_t*>(value.data());
    uint8_t*& memory = inner[value.get()];
    return memory = memory != nullptr ? memory : subgraph.Scratch<uint8_t>(value.count());
  };
  for (size_t i = 0; i < subgraph.body_count(); ++i) {
    const tenon::NodeView node = subgraph.body(i);
    MatMul(node, data(node.input(0)), data(node.input(1)), data(node.output(0)));
  }
}

tenon::Kernel Compile(tenon::PrepareContext& /*subgraph*/) { return {Run}; }

constexpr tenon::KernelDef kKernels[] = {
    {.domain = tenon::kQuantizedDomain, .op = "MatMul", .types = {tenon::kUint8}, .check = Check},
};

}  // namespace

TENON_PROVIDER("integer", kKernels, .compile = tenon::CompileWith<Compile>);
