// How large the values in a plan can get.
//
// oneDNN's Relu turns a NaN into 0, and as a post-op it leaves no trace of that. So it is a post-op
// only where no NaN can reach it. For Relu(Conv(x, w)) the plan checks, in each run, that no
// element of x is beyond kOrdinary. With the weights' known size, that bounds the result, and in
// turn the results of the next few layers, until a bound passes kSafe and another check is due. A
// run whose check fails starts again with a plan that assumes nothing.

#pragma once

#include <functional>

#include "providers/dnnl/plan/operation.h"

namespace tenon::onednn {

// What a check lets through.
inline constexpr double kOrdinary = 0x1p40;
// Up to here, no step inside one of oneDNN's functions overflows.
inline constexpr float kSafe = 0x1p100F;

// The bound of values that are stored in this type: infinite if they could overflow it.
double StoredBound(double bound, DataType type);

// A bound of an operation's result after its post-ops, from those of its operands. It is infinite
// if the result, or any value on the way to it, could be NaN or beyond kSafe.
double ResultBound(const Operation& operation,
                   const std::function<double(const Tensor&)>& bound_of);

}  // namespace tenon::onednn
