// Reads the epilogue (bias, residual and activation) of a lowered MatMul or Conv, and applies it in
// separate passes where it cannot be fused into the product.

#pragma once

#include "absl/functional/function_ref.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/elementwise/activate.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// Returns the activation that the node's attribute `activation` names, or else the identity.
Activation EpilogueActivation(const Context& context);

inline constexpr size_t kBiasInput = 2;
inline constexpr size_t kResidualInput = 3;

// Calls `produce` to compute a product of this shape, and hands it the node's bias, residual and
// activation to fuse. If the residual must be broadcast, or `can_add` is false, `produce` gets only
// the bias, and the residual and activation follow as separate passes.
void ProduceWithEpilogue(const KernelContext& context, Shape shape, const Activation& activation,
                         bool can_add, float* output,
                         absl::FunctionRef<void(float* output, const Epilogue&)> produce);

// Like ProduceWithEpilogue, for a convolution in either layout. `produce(input, output, epilogue)`
// always sees images with their channels last.
template <class Produce>
void ProduceImage(const KernelContext& context, Shape shape, const Activation& activation,
                  const float* input, float* output, const Produce& produce) {
  ProduceWithEpilogue(context, shape, activation, Image(context).channels_last, output,
                      [&](float* result, const Epilogue& epilogue) {
                        InChannelsLast(
                            context, input, shape, result,
                            [&](const float* from, float* to) { produce(from, to, epilogue); });
                      });
}

}  // namespace tenon::cpu
