// Compiles and runs a subgraph. Compiling makes a schedule and builds its programs. A run takes
// buffers for the inner values from the pool, and enqueues the kernels.

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <tenon/provider.hpp>
#include <utility>
#include <vector>

#include "providers/opencl/kernels.h"
#include "providers/opencl/program/launcher.h"
#include "providers/opencl/program/source.h"
#include "providers/opencl/program/templates.h"
#include "providers/opencl/schedule.h"

namespace tenon::opencl {
namespace {

// A schedule whose programs have been compiled.
class Executable {
 public:
  Executable(const Context& context, Schedule schedule);

  bool has_assumptions() const { return !schedule_.assumptions.empty(); }
  // Whether the schedule's assumptions hold for the shapes of this run.
  bool AssumptionsHold(const KernelContext& context) const;

  // Enqueues all kernels. `buffers` holds the subgraph's inputs, followed by its outputs.
  void Enqueue(const KernelContext& context, std::vector<cl_mem> buffers) const;

 private:
  void Launch(const KernelContext& context, size_t index, const std::vector<cl_mem>& buffers,
              std::vector<Event>* events) const;
  void ReportTimes(const KernelContext& context, const std::vector<std::vector<Event>>& events,
                   int64_t start) const;

  Schedule schedule_;
  std::vector<std::vector<const Program*>> programs_;  // Indexed by task, and then by kernel.
};

// How an epilogue reads an operand, broadcast to the result of the operand's node.
Walk WalkOf(const NodeView& subgraph, const Task::Operand& operand) {
  const NodeView node = subgraph.body(operand.input.node);
  const Shape result = node.output(0).shape();
  Dims shape = node.input(operand.input.index).shape();
  while (operand.is_along_channels && shape.size() + 1 < result.size()) shape.push_back(1);
  return Walk::Broadcasting(shape, result);
}

Executable::Executable(const Context& context, Schedule schedule) : schedule_(std::move(schedule)) {
  for (Task& task : schedule_.tasks) {
    std::vector<const Program*>& programs = programs_.emplace_back();
    for (Task::Kernel& kernel : task.kernels) {
      programs.push_back(
          &context.provider<Backend>().programs.Get(context, std::exchange(kernel.source, {})));
    }
  }
}

bool Executable::AssumptionsHold(const KernelContext& context) const {
  return std::ranges::all_of(schedule_.assumptions, [&](const Port& input) {
    const NodeView node = context.body(input.node);
    return node.input(input.index).count() == node.output(0).count();
  });
}

void Executable::Enqueue(const KernelContext& context, std::vector<cl_mem> buffers) const {
  auto& backend = context.provider<Backend>();
  // Throws if an input is too large for the kernels' 32-bit indices.
  for (size_t i = 0; i < context.input_count(); ++i) ToInt32(context.input(i).count());
  const size_t first_inner_slot = buffers.size();
  buffers.resize(schedule_.slot_count);
  std::vector<BufferPool::Lease> leases(buffers.size());
  std::vector<std::vector<Event>> events(context.is_timed() ? schedule_.tasks.size() : 0);
  const std::chrono::nanoseconds start = std::chrono::steady_clock::now().time_since_epoch();
  for (size_t i = 0; i < schedule_.tasks.size(); ++i) {
    const Task& task = schedule_.tasks[i];
    const size_t count = ToInt32(context.body(task.origin.node).output(task.origin.index).count());
    if (task.result >= first_inner_slot) {
      leases[task.result] = backend.pool.Take(count * Bits(task.storage) / 8);
      buffers[task.result] = leases[task.result].get();
    }
    if (count > 0) Launch(context, i, buffers, events.empty() ? nullptr : &events[i]);
    for (const Slot slot : task.releases) leases[slot].reset();
  }
  backend.queue.Flush();
  if (!events.empty()) ReportTimes(context, events, start.count());
}

void Executable::Launch(const KernelContext& context, size_t index,
                        const std::vector<cl_mem>& buffers, std::vector<Event>* events) const {
  const Task& task = schedule_.tasks[index];
  std::vector<BoundKernel> kernels;
  for (size_t i = 0; i < task.kernels.size(); ++i) {
    kernels.push_back({programs_[index][i], task.producer.templates[i].group_size});
    for (const Slot slot : task.kernels[i].inputs) kernels.back().inputs.push_back(buffers[slot]);
  }
  std::vector<Walk> walks;
  walks.reserve(task.operands.size());
  std::vector<Argument> tail;
  for (const Task::Operand& operand : task.operands) {
    tail.push_back(AsArgument(buffers[operand.slot]));
    tail.push_back(AsArgument(walks.emplace_back(WalkOf(context, operand))));
  }
  tail.push_back(AsArgument(buffers[task.result]));
  task.producer.launch(Launcher(context.body(task.origin.node), context.provider<Backend>(),
                                context.run_state<Run>(), kernels, tail, events));
}

// Reports each task's time to the profiler. The device has its own clock, so the moment at which
// the first kernel was enqueued is aligned with `start` on the host's clock.
void Executable::ReportTimes(const KernelContext& context,
                             const std::vector<std::vector<Event>>& events, int64_t start) const {
  context.run_state<Run>().Finish();
  std::optional<int64_t> offset;
  for (size_t i = 0; i < events.size(); ++i) {
    if (events[i].empty()) continue;
    if (!offset) offset = start - TimeOf(events[i].front(), CL_PROFILING_COMMAND_QUEUED);
    context.ReportTime(schedule_.tasks[i].origin.node,
                       *offset + TimeOf(events[i].front(), CL_PROFILING_COMMAND_START),
                       *offset + TimeOf(events[i].back(), CL_PROFILING_COMMAND_END));
  }
}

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
