// Bounds on the magnitudes of the values in a plan, which show where post-ops are safe.
//
// oneDNN's Relu turns a NaN into 0, and as a post-op it leaves no trace from which to repair that.
// So an activation becomes a post-op only where no NaN can reach it.
//
// Take Relu(Conv(x, w)). The plan checks in each run that no element of x exceeds kCheckedBound,
// which is 2^40. If each output sums 2^9 products and no weight exceeds 1, the result stays within
// 2^49, so it cannot overflow or become NaN. That bound in turn gives bounds for the next few
// layers. Once a bound would pass kSafeBound, the plan gets another check. A run that fails a check
// starts again with a fallback plan, which assumes nothing about the data.

#pragma once

#include <functional>

#include "providers/dnnl/plan/operation.h"

namespace tenon::onednn {

// The largest magnitude that passes a plan's check of its data.
inline constexpr double kCheckedBound = 0x1p40;
// For arguments up to this magnitude, no intermediate step of oneDNN's functions overflows.
inline constexpr float kSafeBound = 0x1p100F;

// The bound of values after they are stored in this type. Returns infinity if the values could
// overflow the type or exceed kSafeBound, or if the type is not a float.
double StoredBound(double bound, DataType type);

// A bound on an operation's result after its post-ops, given `bound_of` each operand. Returns
// infinity if the result, or any intermediate value, could be NaN or exceed kSafeBound.
double ResultBound(const Operation& operation,
                   const std::function<double(const Tensor&)>& bound_of);

}  // namespace tenon::onednn
