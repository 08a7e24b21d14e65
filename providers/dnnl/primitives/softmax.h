#pragma once

#include <cstddef>

#include "providers/dnnl/host/rows.h"
#include "providers/dnnl/plan/builder.h"

namespace tenon::onednn {

// `x` is not empty.
Tensor Softmax(Builder& builder, SoftmaxKind kind, const Tensor& x, size_t axis);

}  // namespace tenon::onednn
