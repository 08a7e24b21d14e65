// A provider that compiles whole subgraphs for a chip with its own memory. The host moves tensors
// there and back, and keeps the compiled programs, so that a second load compiles nothing.

#include <cstring>
#include <deque>
#include <map>
#include <tenon/provider.hpp>

#include "chip.h"

namespace {

// One for each session. The handles of its memory are opaque to the host.
struct Device {
  explicit Device(const tenon::Options& options)
      : does_arithmetic(options.Get("arithmetic") != "off") {}

  static chip::Buffer& At(void* handle) { return *static_cast<chip::Buffer*>(handle); }
  static void* Allocate(size_t bytes) { return new chip::Buffer(bytes / sizeof(float)); }
  static void Release(void* handle) noexcept { delete &At(handle); }
  static void Upload(void* handle, const void* source, size_t bytes) {
    std::memcpy(At(handle).data(), source, bytes);
  }
  static void Download(void* target, void* handle, size_t bytes) {
    std::memcpy(target, At(handle).data(), bytes);
  }

  bool does_arithmetic;
};

// The subgraph's inputs and then what each node makes. A buffer's number is its place here.
std::vector<tenon::TensorView> Values(const tenon::NodeView& subgraph) {
  std::vector<tenon::TensorView> values;
  values.reserve(subgraph.input_count() + subgraph.body_count());
  for (size_t i = 0; i < subgraph.input_count(); ++i) values.push_back(subgraph.input(i));
  for (size_t i = 0; i < subgraph.body_count(); ++i) values.push_back(subgraph.body(i).output(0));
  return values;
}

// The step that takes a real compiler minutes.
std::string Translate(const tenon::PrepareContext& subgraph) {
  subgraph.Log(tenon::Text("compiling ", subgraph.body_count(), " nodes"));
  std::map<const TenonTensor*, int> numbers;
  for (const tenon::TensorView value : Values(subgraph)) {
    numbers.emplace(value.get(), numbers.size());
  }
  std::string bytes;
  for (size_t i = 0; i < subgraph.body_count(); ++i) {
    const tenon::NodeView node = subgraph.body(i);
    using enum chip::Opcode;
    const chip::Instruction instruction = {node.op() == "Add"   ? kAdd
                                           : node.op() == "Mul" ? kMultiply
                                                                : kRelu,
                                           numbers[node.output(0).get()],
                                           numbers[node.input(0).get()],
                                           numbers[node.input(node.input_count() - 1).get()]};
    bytes.append(reinterpret_cast<const char*>(&instruction), sizeof(instruction));
  }
  return bytes;
}

// Inputs and outputs are on the device. Inner values have their shapes, and no memory yet.
void Run(const tenon::KernelContext& subgraph, std::span<const chip::Instruction> program) {
  std::deque<chip::Buffer> inner;
  std::vector<chip::Buffer*> buffers;
  for (const tenon::TensorView value : Values(subgraph)) {
    buffers.push_back(value.data() != nullptr ? &Device::At(value.data())
                                              : &inner.emplace_back(value.count()));
  }
  chip::Execute(program, buffers);
}

tenon::Kernel Compile(tenon::PrepareContext& subgraph) {
  const std::string bytes = subgraph.Cached([&] { return Translate(subgraph); });
  std::vector<chip::Instruction> program(bytes.size() / sizeof(chip::Instruction));
  std::memcpy(program.data(), bytes.data(), bytes.size());
  return {[program](tenon::KernelContext& context) { Run(context, program); }};
}

// Declines a node by throwing the reason. Repeating an operand is right only if its shape ends the
// result's. While loading, equal unknown sizes have equal symbols, so this holds in every run.
void CheckArithmetic(tenon::PrepareContext& node) {
  tenon::Require(node.provider<Device>().does_arithmetic, "arithmetic is turned off");
  const tenon::TensorView result = node.output(0);
  for (const tenon::TensorView operand : {node.input(0), node.input(1)}) {
    tenon::Require(
        result.has_rank() && tenon::SameShape(operand.shape(), result.shape().last(operand.rank())),
        "the chip cannot broadcast ", operand.shape(), " to ", result.shape());
  }
}

constexpr tenon::KernelDef kKernels[] = {
    {.op = "Add", .opsets = {7, 27}, .types = {tenon::kFloat32}, .check = CheckArithmetic},
    {.op = "Mul", .opsets = {7, 27}, .types = {tenon::kFloat32}, .check = CheckArithmetic},
    {.op = "Relu", .opsets = {6, 27}, .types = {tenon::kFloat32}},
};

constexpr TenonEntry kOptions[] = {{"arithmetic", "off: take only Relu"}};

}  // namespace

TENON_PROVIDER("chip", kKernels, .version = "1.0.0", .options = kOptions, .option_count = 1,
               .device = &tenon::kDeviceOf<Device>, .create = tenon::CreateWith<Device>,
               .destroy = tenon::DestroyWith<Device>, .compile = tenon::CompileWith<Compile>);
