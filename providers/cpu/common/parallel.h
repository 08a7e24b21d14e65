// Divides a loop among the session's threads.

#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// Calls `body(begin, end)` on ranges that together cover `count` items. `cost` is roughly how many
// elements one item touches; work too small to repay waking a thread runs inline.
void ParallelRanges(const Context& context, int64_t count, int64_t cost,
                    absl::FunctionRef<void(int64_t begin, int64_t end)> body);

// Calls `body(index, context)` for each index in order. Each call has all threads, and scratch of
// its own that is freed when it returns.
void ForEachWithOwnScratch(const Context& context, int64_t count,
                           absl::FunctionRef<void(int64_t index, const Context& own)> body);

// Like ParallelRanges, but calls `body(index)` for each item.
template <class Body>
void ParallelItems(const Context& context, int64_t count, int64_t cost, const Body& body) {
  ParallelRanges(context, count, cost, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) body(index);
  });
}

}  // namespace tenon::cpu
