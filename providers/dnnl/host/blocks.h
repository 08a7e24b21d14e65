// Dividing a loop on the host among the session's threads.

#pragma once

#include <algorithm>
#include <cstdint>
#include <tenon/provider.hpp>

namespace tenon::onednn {

// Divides `count` items of `size` elements each into blocks, and calls `body(begin, end)` for each
// block on the session's threads.
template <class Body>
void ForEachBlock(const Context& context, int64_t count, int64_t size, const Body& body) {
  constexpr int64_t kMinElementsPerTask = 1 << 14;
  const int64_t items = CeilDiv(kMinElementsPerTask, std::max<int64_t>(size, 1));
  context.ParallelFor(CeilDiv(count, items), [&](int64_t block, int /*worker*/) {
    body(block * items, std::min((block + 1) * items, count));
  });
}

}  // namespace tenon::onednn
