// Divides a loop among the session's threads, where each range needs working memory.

#pragma once

#include <algorithm>
#include <cstdint>

#include "tenon/provider.hpp"

namespace tenon::cpu {

// Like ParallelRanges, but calls `body(own, begin, end)`. The scratch of the context `own` is freed
// when that call returns. The ranges are fewer, since each has to set itself up.
template <class Body>
void ParallelRangesWithScratch(const Context& context, int64_t count, int64_t cost,
                               const Body& body) {
  constexpr int64_t kTaskCost = 16384;
  constexpr int64_t kTasksPerThread = 4;
  if (count == 0) return;
  const int64_t affordable = count / CeilDiv(kTaskCost, std::max<int64_t>(cost, 1));
  const int64_t most = context.threads() == 1 ? 1 : kTasksPerThread * context.threads();
  const int64_t tasks = std::clamp<int64_t>(affordable, 1, most);
  context.ParallelCalls(tasks, [&](int64_t task, const Context& own) {
    body(own, count * task / tasks, count * (task + 1) / tasks);
  });
}

}  // namespace tenon::cpu
