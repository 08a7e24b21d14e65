#pragma once

#include <cstddef>

#include "providers/dnnl/host/rows.h"
#include "providers/dnnl/plan/builder.h"

namespace tenon::onednn {

// Computes a softmax along an axis, and repairs the rows that oneDNN gets wrong. `x` must not be
// empty.
Tensor Softmax(Builder& builder, SoftmaxKind kind, const Tensor& x, size_t axis);

}  // namespace tenon::onednn
