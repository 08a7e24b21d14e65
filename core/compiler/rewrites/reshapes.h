// What the rewrites of Reshape share. In a Reshape's target, a zero means "copy the input's size on
// this axis". A target that is computed at run time may hold a size that happens to be zero, so a
// rewrite must show that it does not change what the model gives in that case.

#pragma once

#include <algorithm>

#include "core/compiler/rewrites/match.h"

namespace tenon::core {

// The shape of a Reshape's output, provided that no computed size in its target is zero.
inline Dims WantedShape(const Node& reshape) {
  Dims shape = reshape.output()->shape();
  const Tensor& target = reshape.input(1)->tensor;
  for (size_t axis = 0; target.data() != nullptr && axis < shape.size(); ++axis) {
    const int64_t size = target.As<const int64_t>()[axis];
    if (!IsKnown(size) && size != kUnknown) shape[axis] = size;
  }
  return shape;
}

// Whether at most one of these sizes can be zero. If that size is zero, and Reshape copies its
// input's size in its place, the number of elements is wrong and the model fails as it is written.
inline bool HasOneFreeSize(Shape shape) {
  return std::ranges::count_if(shape, [](int64_t size) { return size <= 0; }) <= 1;
}

// PyTorch swaps the last two axes of a tensor in three steps. A Reshape folds all the other axes
// into one, a Transpose swaps the last two of the three axes, and a Reshape unfolds the first
// again. The formulas call the results of the first two `folded` and `swapped`, and the third is
// the root. This returns whether the match has that form, and gives `wanted` in every run that does
// not fail.
inline bool UnfoldsAsWanted(const Match& match, Shape wanted) {
  if (!SameShape(Permutation(match.node("swapped")).value_or(Dims()), Dims{0, 2, 1})) return false;
  // The root's input has three axes. So a zero on a later axis fails, and a zero on the first
  // copies the number of matrices, which is then zero too.
  return SameShape(match.root().output()->shape(), wanted) || HasOneFreeSize(wanted) ||
         (wanted.size() > 3 && wanted[1] > 0 && wanted[2] > 0);
}

}  // namespace tenon::core
