// Cutting tensors along an axis, and joining them.

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "providers/dnnl/plan/builder.h"

namespace tenon::onednn {

// A plain tensor of `length` positions from `first` on.
Tensor Slice(Builder& builder, const Tensor& x, size_t axis, int64_t first, int64_t length);

Operation Join(Builder& builder, const std::vector<Tensor>& parts, size_t axis);

}  // namespace tenon::onednn
