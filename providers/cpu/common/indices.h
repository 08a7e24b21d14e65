// Checking the indices that a run is given.

#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>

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

// An input of int32 or int64, as it is given.
inline std::span<const int64_t> IndicesAsInt64(const KernelContext& context, size_t index) {
  const TensorView indices = context.input(index);
  if (indices.type() == kInt64) return indices.As<const int64_t>();
  const std::span wide(context.Scratch<int64_t>(indices.count()), indices.count());
  std::ranges::copy(indices.As<const int32_t>(), wide.begin());
  return wide;
}

// The positions of some indices, ordered by the index and then by the position.
inline std::span<const int64_t> OrderOf(const KernelContext& context,
                                        std::span<const int64_t> indices) {
  const std::span order(context.Scratch<int64_t>(std::ssize(indices)), indices.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(indices[i], i); });
  return order;
}

}  // namespace tenon::cpu
