// Slices, pads and concatenates tensors along an axis.

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "providers/dnnl/plan/builder.h"

namespace tenon::onednn {

// Copies `length` positions along an axis, starting at `first`, into a row-major tensor.
Tensor Slice(Builder& builder, const Tensor& x, size_t axis, int64_t first, int64_t length);

// Adds zeros at both ends of an axis.
Tensor PadWithZeros(Builder& builder, const Tensor& x, size_t axis, int64_t before, int64_t after);

Operation Join(Builder& builder, const std::vector<Tensor>& parts, size_t axis);

}  // namespace tenon::onednn
