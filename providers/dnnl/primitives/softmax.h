#pragma once

#include <cstddef>
#include <cstdint>

#include "providers/dnnl/plan/builder.h"

namespace tenon::onednn {

enum class SoftmaxKind : uint8_t {
  kProbabilities,
  kWeights,  // The same, but one that would be subnormal may be zero.
  kLogarithms,
};

// `x` is not empty.
Tensor Softmax(Builder& builder, SoftmaxKind kind, const Tensor& x, size_t axis);

}  // namespace tenon::onednn
