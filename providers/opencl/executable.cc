#include "providers/opencl/executable.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

namespace tenon::opencl {
namespace {

// How an epilogue reads an operand, broadcast to the result of the operand's node.
Walk WalkOf(const NodeView& subgraph, const Task::Operand& operand) {
  const NodeView node = subgraph.body(operand.input.node);
  const Shape result = node.output(0).shape();
  Dims shape = node.input(operand.input.index).shape();
  while (operand.is_along_channels && shape.size() + 1 < result.size()) shape.push_back(1);
  return Walk::Broadcasting(shape, result);
}

}  // namespace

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

}  // namespace tenon::opencl
