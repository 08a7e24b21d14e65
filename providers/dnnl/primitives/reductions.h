// Reductions that stay accurate over any length.

#pragma once

#include <cstdint>
#include <optional>
#include <tenon/geometry.hpp>

#include "providers/dnnl/plan/builder.h"

namespace tenon::onednn {

// oneDNN adds terms one after another in float32. Over more than these, rounding would pile up.
inline constexpr int64_t kLongestSum = 1024;

inline AxisSet SpatialAxes(size_t rank) { return AxisSet((1U << rank) - 1).reset(0).reset(1); }

// A pool reads an image in a convolution's layout, which the reduction primitive does not. Nothing
// unless `x` is such an image with safe values, and `axes` are its spatial ones.
std::optional<Operation> GlobalPool(Builder& builder, algorithm kind, const Tensor& x,
                                    AxisSet axes);

// A plain float32 matrix that has a row for each result of reducing these axes. `x` is not empty.
Tensor RowsAlong(Builder& builder, const Tensor& x, AxisSet axes);

// From such a matrix to a column.
Result SumRows(Builder& builder, const Tensor& rows);

}  // namespace tenon::onednn
