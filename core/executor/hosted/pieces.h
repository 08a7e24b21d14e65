// Cutting tensors along an axis and joining them, for loops and sequences.

#pragma once

#include <span>

#include "core/base/tensor.h"

namespace tenon::core {

// A copy of `count` positions from `first` on.
Tensor Piece(const Tensor& whole, size_t axis, int64_t first, int64_t count);
// A copy of one position, without that axis.
Tensor Plane(const Tensor& whole, size_t axis, int64_t position);

// Concatenates at least one piece along an existing axis, which may be negative.
Tensor Join(std::span<const Tensor> pieces, int64_t axis);
// Stacks at least one piece along a new axis.
Tensor Stack(std::span<const Tensor> pieces, int64_t axis);

}  // namespace tenon::core
