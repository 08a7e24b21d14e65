// Reductions that stay accurate over any length.

#pragma once

#include <cstdint>
#include <tenon/geometry.hpp>

#include "providers/dnnl/plan/builder.h"

namespace tenon::onednn {

// oneDNN adds terms one after another in float32. Over more than these, rounding would pile up.
inline constexpr int64_t kLongestSum = 1024;

inline AxisSet SpatialAxes(size_t rank) { return AxisSet((1U << rank) - 1).reset(0).reset(1); }

// `x` is not empty. The result has the right elements in the right order, in any shape.
Result Reduce(Builder& builder, algorithm kind, const Tensor& x, AxisSet axes, DataType type);

}  // namespace tenon::onednn
