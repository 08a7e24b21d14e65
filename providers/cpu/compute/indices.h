// Checking the indices that a run is given.

#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "providers/cpu/dispatch.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// Counted from the start of an axis of this size.
inline int64_t ResolveIndex(int64_t index, int64_t size) {
  Require(index >= -size && index < size, "the index ", index,
          " is out of range for an axis of size ", size);
  return index < 0 ? index + size : index;
}

// Those in input 1.
inline std::span<const int64_t> ResolveIndices(const KernelContext& context, int64_t size) {
  const TensorView indices = context.input(1);
  auto* resolved = context.Scratch<int64_t>(indices.count());
  Dispatch<TypeSet{kInt32, kInt64}>(indices.type(), [&]<class T> {
    std::ranges::transform(indices.As<const T>(), resolved,
                           [&](int64_t index) { return ResolveIndex(index, size); });
  });
  return {resolved, static_cast<size_t>(indices.count())};
}

}  // namespace tenon::cpu
