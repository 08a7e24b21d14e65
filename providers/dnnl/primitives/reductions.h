// Reductions that stay accurate over any length, and softmax.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <tenon/geometry.hpp>

#include "providers/dnnl/host/rows.h"
#include "providers/dnnl/plan/builder.h"

namespace tenon::onednn {

// oneDNN adds terms one after another in float32. Longer sums collect too much rounding error.
inline constexpr int64_t kLongestSum = 1024;

inline AxisSet SpatialAxes(size_t rank) { return AxisSet((1U << rank) - 1).reset(0).reset(1); }

// Reduces an image with the pooling primitive. Unlike the reduction primitive, pooling reads the
// layouts that convolutions produce, which saves a reorder. Returns nothing unless `x` has such a
// layout and safe values, and `axes` are its spatial axes.
std::optional<Operation> GlobalPool(Builder& builder, algorithm kind, const Tensor& x,
                                    AxisSet axes);

// Copies `x`, which must not be empty, into a row-major float32 matrix. Each row holds the elements
// that reduce to one result.
Tensor RowsAlong(Builder& builder, const Tensor& x, AxisSet axes);

// Sums each row of a matrix from RowsAlong, which gives a column.
Result SumRows(Builder& builder, const Tensor& rows);

// Computes a softmax along an axis, and repairs the rows that oneDNN gets wrong. `x` must not be
// empty.
Tensor Softmax(Builder& builder, SoftmaxKind kind, const Tensor& x, size_t axis);

}  // namespace tenon::onednn
