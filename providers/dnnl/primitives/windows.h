// Convolutions and pools.

#pragma once

#include <cstdint>
#include <optional>
#include <tenon/geometry.hpp>

#include "providers/dnnl/node.h"

namespace tenon::onednn {

// The image that a node slides this kernel over. On trial, it is large enough for that.
Tensor ImageOf(Node& node, int64_t channels, Shape kernel);

// From ONNX's [group and a, b, kernel...] to [group, a, b, kernel...], unless there is one group.
// oneDNN has no kernels for groups along a line, so that becomes an image of one row.
Tensor SplitGroups(Builder& builder, const Tensor& weights, int64_t groups);

// The weights are [group?, outputs, inputs, kernel...].
Operation Convolution(Builder& builder, const Tensor& x, const Tensor& weights,
                      const std::optional<Tensor>& bias, const Window& window, bool transposed);

Operation Pooling(algorithm kind, const Tensor& x, const Window& window);

// How far the last window reaches past the input.
Dims Overhang(const Window& window);

}  // namespace tenon::onednn
