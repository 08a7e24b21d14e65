// A provider with its own memory, which compiles subgraphs. It hands out small numbers as handles,
// so a host that read its memory directly would crash. It logs what it is asked to do.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <mutex>
#include <tenon/provider.hpp>
#include <vector>

namespace {

using Floats = std::vector<float>;

class Memory {
 public:
  explicit Memory(const tenon::Options& /*options*/) {}

  void* Allocate(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    void* handle = reinterpret_cast<void*>(++count_);  // NOLINT(performance-no-int-to-ptr)
    blocks_[handle].resize(bytes / sizeof(float));
    return handle;
  }
  void Release(void* handle) {
    const std::scoped_lock lock(mutex_);
    blocks_.erase(handle);
  }
  Floats& operator[](void* handle) {
    const std::scoped_lock lock(mutex_);
    return blocks_.at(handle);
  }
  size_t live() {
    const std::scoped_lock lock(mutex_);
    return blocks_.size();
  }

 private:
  std::mutex mutex_;
  std::map<void*, Floats> blocks_;
  uintptr_t count_ = 0;
};

Memory& MemoryOf(void* provider) { return *static_cast<Memory*>(provider); }

// Inner values never reach the host's allocator; their shapes come from the host on each run.
void RunSubgraph(const tenon::KernelContext& context) {
  auto& memory = context.provider<Memory>();
  tenon::Require(memory[&context.run_state<char>()].size() == 1, "the run has the wrong state");
  std::map<const TenonTensor*, Floats> values;
  for (size_t i = 0; i < context.input_count(); ++i) {
    const tenon::TensorView input = context.input(i);
    const bool on_device = (input.get()->flags & TENON_ON_DEVICE) != 0;
    if (on_device && input.count() > 0) values[input.get()] = memory[input.data()];
  }
  for (size_t n = 0; n < context.body_count(); ++n) {
    const tenon::NodeView node = context.body(n);
    Floats result(node.output(0).count());
    for (size_t i = 0; i < result.size(); ++i) {
      const auto operand = [&](size_t index) {
        const Floats& data = values.at(node.input(index).get());
        return data[i % data.size()];
      };
      result[i] = operand(0);
      if (node.op() == "Add") result[i] += operand(1);
      if (node.op() == "Mul") result[i] *= operand(1);
      if (node.op() == "Relu") result[i] = std::max(result[i], 0.0F);
    }
    values[node.output(0).get()] = result;
  }
  for (size_t i = 0; i < context.output_count(); ++i) {
    const tenon::TensorView output = context.output(i);
    if (output.count() > 0) memory[output.data()] = values.at(output.get());
  }
}

tenon::Kernel Compile(tenon::PrepareContext& context) {
  context.Log(tenon::Text("compile ", context.body_count()));
  for (size_t i = 0; i < context.input_count(); ++i) {
    if (context.IsConstant(i) && context.input(i).type() == tenon::kFloat32) {
      context.Log(tenon::Text("constant ", std::lround(context.Constant<float>(i)[0])));
    }
  }
  return {RunSubgraph};
}

// Repeating the shorter operand is right only if it is a vector or a scalar.
void CheckBroadcast(tenon::PrepareContext& context) {
  const tenon::TensorView a = context.input(0);
  const tenon::TensorView b = context.input(1);
  tenon::Require(std::min(a.rank(), b.rank()) <= 1 || a.rank() == b.rank(),
                 "it broadcasts only vectors");
}

constexpr tenon::KernelDef kKernels[] = {
    {.op = "Add", .types = {tenon::kFloat32}, .check = CheckBroadcast},
    {.op = "Mul", .types = {tenon::kFloat32}, .check = CheckBroadcast},
    {.op = "Relu", .types = {tenon::kFloat32}},
    {.op = "Reshape", .types = {tenon::kFloat32}},
};

constexpr TenonDevice kDevice = {
    .size = sizeof(TenonDevice),
    .allocate =
        [](const TenonCall* call, size_t bytes, void** handle) {
          return tenon::Guard(call, [&] { *handle = MemoryOf(call->provider).Allocate(bytes); });
        },
    .release = [](void* provider, void* handle) { MemoryOf(provider).Release(handle); },
    .upload =
        [](const TenonCall* call, void* handle, const void* source, size_t bytes) {
          call->host->log(call, "upload");
          return tenon::Guard(
              call, [&] { std::memcpy(MemoryOf(call->provider)[handle].data(), source, bytes); });
        },
    .download =
        [](const TenonCall* call, void* target, void* handle, size_t bytes) {
          call->host->log(call, "download");
          return tenon::Guard(
              call, [&] { std::memcpy(target, MemoryOf(call->provider)[handle].data(), bytes); });
        },
};

// A run holds a block, which would show in the next count if the host did not finish the run.
TenonError* StartRun(const TenonCall* call, void** run) {
  return tenon::Guard(call, [&] {
    call->host->log(call, tenon::Text("start with ", MemoryOf(call->provider).live()).c_str());
    *run = MemoryOf(call->provider).Allocate(sizeof(float));
  });
}

}  // namespace

TENON_PROVIDER("device", kKernels, .device = &kDevice, .create = tenon::CreateWith<Memory>,
               .destroy = tenon::DestroyWith<Memory>, .start_run = StartRun,
               .finish_run = kDevice.release, .compile = tenon::CompileWith<Compile>);
