// Running a custom operator's kernel, which reads its inputs and sizes its own outputs.

#include "drop_in/kernel.h"
#include "tenon/node.hpp"

struct OrtKernelContext {
  const TenonCall& call;
  const OrtLogger& logger;
  // An input that the node leaves out has no value, nor has an output that is not yet sized.
  std::vector<std::optional<OrtValue>> inputs;
  std::vector<std::optional<OrtValue>> outputs;
};

namespace tenon::drop_in {
namespace {

// Returns null for an output that the node leaves out.
OrtValue* SizeOutput(OrtKernelContext& context, size_t index, Shape shape) {
  const TenonCall& call = context.call;
  const TensorView output = NodeView(call.node).output(index);
  if (!output) return nullptr;
  Require(std::ranges::all_of(shape, [](int64_t dim) { return dim >= 0; }), "output ", index,
          " cannot have the shape ", shape);
  std::optional<OrtValue>& value = context.outputs[index];
  // The host has sized the output if the operator takes the place of a standard one.
  if (!value && output.data() == nullptr) {
    tenon::detail::ThrowIfFailed(
        call.host->shape_output(&call, index, output.type(), std::ssize(shape), shape.data()));
  }
  Require(SameShape(output.shape(), shape), "output ", index, " has the shape ", output.shape(),
          ", not ", shape);
  if (!value) value = OrtValue::Around(output);
  return &*value;
}

// Copies the text into scratch memory, from which the host takes it.
void DeliverStrings(const TenonCall& call, const OrtValue& value, TensorView output) {
  size_t length = 0;
  for (const std::string& text : value.Texts()) length += text.size();
  auto* end = static_cast<char*>(call.host->scratch(&call, length + 1));
  if (end == nullptr) Fail(TENON_OUT_OF_MEMORY, "out of memory");
  auto* element = static_cast<TenonString*>(output.data());
  for (const std::string& text : value.Texts()) {
    *element++ = {end, text.size()};
    end = std::ranges::copy(text, end).out;
  }
}

// Calls `function` for each index below `total`, in at most `batches` tasks unless that is 0.
void RunInParallel(const TenonCall& call, void (*function)(void*, size_t), size_t total,
                   size_t batches, void* user) {
  Require(function != nullptr, "the function is null");
  const size_t tasks = std::min(total, batches > 0 ? batches : size_t{8} * call.threads);
  auto run_task = [&](size_t task) {
    const auto start = [&](size_t k) { return total / tasks * k + std::min(k, total % tasks); };
    for (size_t i = start(task); i < start(task + 1); ++i) function(user, i);
  };
  const TenonTask call_task = [](void* self, int64_t index, int32_t) {
    (*static_cast<decltype(run_task)*>(self))(index);
  };
  call.host->parallel_for(&call, static_cast<int64_t>(tasks), call_task, &run_task);
}

}  // namespace

CustomKernel::CustomKernel(const CustomOpProvider& provider, const TenonCall& call)
    : op_(provider.Choose(*call.node)), info_(DescribeNode(provider, call)) {
  if (returns_status()) {
    ThrowIfFailed(op_.CreateKernelV2(&op_, &Api(), &info_, &state_));
  } else {
    state_ = op_.CreateKernel(&op_, &Api(), &info_);
  }
}

CustomKernel::~CustomKernel() { op_.KernelDestroy(state_); }

void CustomKernel::Compute(const TenonCall& call) const {
  const NodeView node(call.node);
  OrtKernelContext context = {call, info_.provider->logger()};
  context.inputs.resize(node.input_count());
  context.outputs.resize(node.output_count());
  for (size_t i = 0; i < node.input_count(); ++i) {
    context.inputs[i] = info_.inputs[i].constant;
    if (node.input(i) && !context.inputs[i]) context.inputs[i] = OrtValue::Around(node.input(i));
  }
  if (returns_status()) {
    ThrowIfFailed(op_.KernelComputeV2(state_, &context));
  } else {
    op_.KernelCompute(state_, &context);
  }
  for (size_t i = 0; const std::optional<OrtValue>& value : context.outputs) {
    if (value && !value->holds_numbers()) DeliverStrings(call, *value, node.output(i));
    ++i;
  }
}

void DefineKernelContextEntries(OrtApi& api) {
  using Context = OrtKernelContext;
  Define(api.KernelContext_GetInputCount,
         [](const Context& context) { return context.inputs.size(); });
  Define(api.KernelContext_GetOutputCount,
         [](const Context& context) { return context.outputs.size(); });
  Define(api.KernelContext_GetInput, [](const Context& context, size_t index) -> const OrtValue* {
    if (index >= context.inputs.size()) return nullptr;
    const std::optional<OrtValue>& input = context.inputs[index];
    return input ? &*input : nullptr;
  });
  Define(api.KernelContext_GetOutput,
         [](Context& context, size_t index, const int64_t* dims, size_t rank) {
           return SizeOutput(context, index, Array(dims, rank));
         });
  Define(api.KernelContext_GetLogger, [](const Context& context) { return &context.logger; });
  Define(api.KernelContext_GetGPUComputeStream, [](const Context&) -> void* { return nullptr; });
  Define(api.KernelContext_GetAllocator, [](const Context&, const OrtMemoryInfo& memory) {
    RequireOnHost(memory);
    return &HostAllocator();
  });
  Define(api.KernelContext_GetScratchBuffer,
         [](const Context&, const OrtMemoryInfo& memory, size_t bytes) -> void* {
           RequireOnHost(memory);
           return AllocateArray<std::byte>(HostAllocator(), bytes).release();
         });
  Define(api.KernelContext_ParallelFor,
         [](const Context& context, void (*function)(void*, size_t), size_t total, size_t batches,
            void* user) { RunInParallel(context.call, function, total, batches, user); });
}

}  // namespace tenon::drop_in
