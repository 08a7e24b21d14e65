#include "providers/cpu/common/parallel.h"

#include <algorithm>

namespace tenon::cpu {

void ParallelRanges(const Context& context, int64_t count, int64_t cost,
                    absl::FunctionRef<void(int64_t, int64_t)> body) {
  // A task should take at least a few microseconds. Several tasks for each thread let the faster
  // threads take over work from the slower ones.
  constexpr int64_t kTaskCost = 8192;
  constexpr int64_t kTasksPerThread = 8;
  const int64_t affordable = count / CeilDiv(kTaskCost, std::max<int64_t>(cost, 1));
  const int64_t tasks = std::min(affordable, kTasksPerThread * context.threads());
  if (context.threads() == 1 || tasks <= 1) {
    if (count > 0) body(0, count);
    return;
  }
  context.ParallelFor(
      tasks, [&](int64_t task, int) { body(count * task / tasks, count * (task + 1) / tasks); });
}

// The outer call makes the inner ones reuse one block of scratch.
void ForEachWithOwnScratch(const Context& context, int64_t count,
                           absl::FunctionRef<void(int64_t, const Context&)> body) {
  context.ParallelCalls(1, [&](int64_t, const Context& outer) {
    for (int64_t index = 0; index < count; ++index) {
      outer.ParallelCalls(1, [&](int64_t, const Context& own) { body(index, own); });
    }
  });
}

}  // namespace tenon::cpu
