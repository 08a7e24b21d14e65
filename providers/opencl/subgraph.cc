#include "providers/opencl/subgraph.h"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "providers/opencl/executable.h"
#include "providers/opencl/program/copy.h"
#include "providers/opencl/program/source.h"

namespace tenon::opencl {
namespace {

// With storage=fp16, a constant with fewer elements stays float32, which costs little memory.
constexpr int64_t kMinElementsForFloat16 = 4096;

BufferPool::Lease UploadAsFloat16(const PrepareContext& context, size_t index) {
  auto& backend = context.provider<Backend>();
  const TensorView constant = context.input(index);
  const BufferPool::Lease whole = backend.pool.Take(constant.bytes());
  BufferPool::Lease halves = backend.pool.Take(constant.bytes() / 2);
  Run run(backend);
  backend.queue.Upload(whole.get(), constant.data(), constant.bytes());
  const Template copy = CopyTemplate(backend.tiles, 0);
  const std::string source = WriteProgram(copy, {{kFloat32}, kFloat32, {}, kFloat16});
  const BoundKernel kernel = {
      &backend.programs.Get(context, source), copy.group_size, {whole.get()}};
  cl_mem target = halves.get();
  const Argument tail = AsArgument(target);
  Launcher(context, backend, run, {&kernel, 1}, {&tail, 1}, nullptr)
      .LaunchItems(0, constant.count(), Walk(), Walk());
  run.Wait();
  // Packing zero bytes tells the host not to upload its own copy.
  context.Pack<char>(index, "halves on the device", 0, [](char*) {});
  return halves;
}

class Subgraph {
 public:
  explicit Subgraph(const PrepareContext& context) {
    const auto& backend = context.provider<const Backend>();
    ScheduleSettings settings = {backend.tiles, {}, backend.stores_halves, /*may_assume=*/true};
    for (size_t i = 0; i < context.input_count(); ++i) {
      const TensorView input = context.input(i);
      const bool is_halved = backend.stores_halves && input.is_constant() &&
                             input.type() == kFloat32 && input.count() >= kMinElementsForFloat16;
      if (is_halved) halves_.emplace(i, UploadAsFloat16(context, i));
      settings.input_storage.push_back(is_halved ? kFloat16 : input.type());
    }
    optimistic_ = std::make_unique<Executable>(context, MakeSchedule(context, settings));
    settings.may_assume = false;
    if (optimistic_->has_assumptions()) fallback_schedule_ = MakeSchedule(context, settings);
  }

  void Run(const KernelContext& context) {
    std::vector<cl_mem> buffers;
    for (size_t i = 0; i < context.input_count(); ++i) {
      const auto halves = halves_.find(i);
      buffers.push_back(halves != halves_.end() ? halves->second.get()
                                                : static_cast<cl_mem>(context.input(i).data()));
    }
    for (size_t i = 0; i < context.output_count(); ++i) {
      buffers.push_back(static_cast<cl_mem>(context.output(i).data()));
    }
    (optimistic_->AssumptionsHold(context) ? *optimistic_ : Fallback(context))
        .Enqueue(context, std::move(buffers));
  }

 private:
  // The schedule without assumptions. It is compiled only if some run broadcasts a value that the
  // optimistic schedule has fused.
  const Executable& Fallback(const Context& context) {
    const std::scoped_lock lock(mutex_);
    if (!fallback_) fallback_ = std::make_unique<Executable>(context, fallback_schedule_);
    return *fallback_;
  }

  std::map<size_t, BufferPool::Lease> halves_;
  std::unique_ptr<const Executable> optimistic_;
  Schedule fallback_schedule_;
  std::mutex mutex_;
  std::unique_ptr<const Executable> fallback_;
};

}  // namespace

Kernel Compile(PrepareContext& context) {
  return {
      [subgraph = std::make_shared<Subgraph>(context)](KernelContext& run) { subgraph->Run(run); }};
}

}  // namespace tenon::opencl
