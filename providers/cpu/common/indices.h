// Index arithmetic that many kernels share: viewing a tensor around one axis, checking the indices
// that a run is given, and bounding the size of scratch memory.

#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>

#include "providers/cpu/dispatch.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// Views a tensor as [outer, size, inner] around one axis. Around axis 1, the shape [2, 3, 4, 5] has
// outer = 2, size = 3 and inner = 20.
struct AroundAxis {
  // Merges the axes from `begin` up to `end` into the middle one.
  AroundAxis(Shape shape, size_t begin, size_t end)
      : outer(ElementCount(shape.first(begin))),
        size(ElementCount(shape.subspan(begin, end - begin))),
        inner(ElementCount(shape.subspan(end))) {}
  AroundAxis(Shape shape, size_t axis) : AroundAxis(shape, axis, axis + 1) {}

  // A line is the `size` elements along the middle axis, which lie `inner` elements apart.
  int64_t lines() const { return outer * inner; }
  int64_t start_of(int64_t line) const { return line / inner * size * inner + line % inner; }

  int64_t outer;
  int64_t size;
  int64_t inner;
};

// Checks an index into an axis of this size, and turns a negative one into its positive equivalent.
inline int64_t ResolveIndex(int64_t index, int64_t size) {
  Require(index >= -size && index < size, "the index ", index,
          " is out of range for an axis of size ", size);
  return index < 0 ? index + size : index;
}

// Applies ResolveIndex to each element of input 1, and returns the results in scratch memory.
inline std::span<const int64_t> ResolveIndices(const KernelContext& context, int64_t size) {
  const TensorView indices = context.input(1);
  auto* resolved = context.Scratch<int64_t>(indices.count());
  Dispatch<TypeSet{kInt32, kInt64}>(indices.type(), [&]<class T> {
    std::ranges::transform(indices.As<const T>(), resolved,
                           [&](int64_t index) { return ResolveIndex(index, size); });
  });
  return {resolved, static_cast<size_t>(indices.count())};
}

// Returns an input of int32 or int64 as int64, without checking or resolving its values.
inline std::span<const int64_t> IndicesAsInt64(const KernelContext& context, size_t index) {
  const TensorView indices = context.input(index);
  if (indices.type() == kInt64) return indices.As<const int64_t>();
  const std::span wide(context.Scratch<int64_t>(indices.count()), indices.count());
  std::ranges::copy(indices.As<const int32_t>(), wide.begin());
  return wide;
}

// Returns the positions that would sort `indices`, as a stable argsort does.
inline std::span<const int64_t> OrderOf(const KernelContext& context,
                                        std::span<const int64_t> indices) {
  const std::span order(context.Scratch<int64_t>(std::ssize(indices)), indices.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(indices[i], i); });
  return order;
}

// Returns the product of `factors`, and fails if it is too large to allocate. The host limits the
// size of each tensor, but not a product of dimensions from several tensors.
inline int64_t CheckedCount(const Dims& factors) {
  constexpr int64_t kMost = int64_t{1} << 48;
  int64_t count = 1;
  for (const int64_t factor : factors) {
    Require(!__builtin_mul_overflow(count, std::max<int64_t>(factor, 1), &count) && count <= kMost,
            "working memory of shape ", factors, " is past the limit of 2^48 elements");
  }
  return ElementCount(factors);
}

}  // namespace tenon::cpu
