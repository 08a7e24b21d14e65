// The weights of each operator that encodes them. The operator's own kernel and the lowered
// EncodedMatMul both use these functions. Each is defined beside that kernel, so it is in a reduced
// build only if the operator is.

#pragma once

#include <cstddef>

#include "providers/cpu/matmul/linear.h"
#include "providers/cpu/quantize/decoded_weights.h"

namespace tenon::cpu {

// In each of these operators, input 1 has the codes and its parameters start at input 2. In the
// lowered form, a bias and a residual come before the parameters.
inline constexpr size_t kOwnParameters = 2;
inline constexpr size_t kLoweredParameters = 4;

NodeWeights NBitsWeightsOf(const PrepareContext& context, size_t parameters);
NodeWeights Bnb4WeightsOf(const PrepareContext& context, size_t parameters);
// These are only for the lowered form.
NodeWeights IntegerWeightsOf(const PrepareContext& context);
NodeWeights GgufWeightsOf(const PrepareContext& context);

// Decodes the tensor of this shape whose GGUF blocks are in an input of the node.
Decoder GgufDecoderOf(const Context& context, size_t input, Shape shape);

// The smallest of uint2, uint4 and uint8 that holds the codes of a node whose encoding is "Unpack".
ElementType NarrowCodeType(const Attributes& attributes);
// Unpacks the words in an input of such a node into a tensor of that type.
void UnpackToNarrowCodes(const Context& context, size_t input, uint8_t* target);

}  // namespace tenon::cpu
