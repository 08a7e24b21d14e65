// The weights of each operator that encodes them. The operator's own kernel and the lowered
// EncodedMatMul both use these functions. Each is defined beside that kernel, so it is in a reduced
// build only if the operator is.

#pragma once

#include <cstddef>

#include "providers/cpu/matmul/linear.h"

namespace tenon::cpu {

// In each of these operators, input 1 has the codes and its parameters start at input 2. In the
// lowered form, a bias and a residual come before the parameters.
inline constexpr size_t kOwnParameters = 2;
inline constexpr size_t kLoweredParameters = 4;

NodeWeights NBitsWeightsOf(const PrepareContext& context, size_t parameters);
NodeWeights Bnb4WeightsOf(const PrepareContext& context, size_t parameters);
// This one is only for the lowered form.
NodeWeights IntegerWeightsOf(const PrepareContext& context);

}  // namespace tenon::cpu
