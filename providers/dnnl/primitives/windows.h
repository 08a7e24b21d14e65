// Convolution and pooling primitives, which the float and the quantized operators share.

#pragma once

#include <cstdint>
#include <optional>
#include <tenon/geometry.hpp>

#include "providers/dnnl/node.h"

namespace tenon::onednn {

// The node's input image. On trial, unknown sizes are guessed large enough for this kernel.
Tensor ImageOf(Node& node, int64_t channels, Shape kernel);

// Reshapes weights from ONNX's [group * a, b, kernel...] to oneDNN's [group, a, b, kernel...],
// unless there is only one group. oneDNN has no kernels for grouped 1-D convolutions, so their
// weights become 2-D with a single row.
Tensor SplitGroups(Builder& builder, const Tensor& weights, int64_t groups);

// The weights are [outputs, inputs, kernel...], with a leading axis of groups if there are several.
Operation Convolution(Builder& builder, const Tensor& x, const Tensor& weights,
                      const std::optional<Tensor>& bias, const Window& window, bool transposed);

Operation Pooling(algorithm kind, const Tensor& x, const Window& window);

// How far the last window reaches past the end of the input, on each spatial axis.
Dims Overhang(const Window& window);

}  // namespace tenon::onednn
