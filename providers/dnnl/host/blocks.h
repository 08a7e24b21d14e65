// Dividing a loop on the host among the session's threads.

#pragma once

#include <algorithm>
#include <cstdint>
#include <tenon/provider.hpp>

namespace tenon::onednn {

// Calls `body(begin, end)` for blocks of `count` items, each of which has `size` elements.
template <class Body>
void ForEachBlock(const Context& context, int64_t count, int64_t size, const Body& body) {
  constexpr int64_t kWorthAThread = 1 << 14;
  const int64_t items = CeilDiv(kWorthAThread, std::max<int64_t>(size, 1));
  context.ParallelFor(CeilDiv(count, items), [&](int64_t block, int /*worker*/) {
    body(block * items, std::min((block + 1) * items, count));
  });
}

}  // namespace tenon::onednn
