// Reading a lowered node's epilogue, and applying it where a product cannot.

#pragma once

#include "absl/functional/function_ref.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/elementwise/activate.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// What the attribute `activation` names; by default, the identity.
Activation EpilogueActivation(const Context& context);

inline constexpr size_t kBiasInput = 2;
inline constexpr size_t kResidualInput = 3;

// Has `produce` write a product of this shape, with the node's bias, residual and activation. If
// the residual has to be broadcast, or `can_add` is false, those two follow as passes of their own.
void ProduceWithEpilogue(const KernelContext& context, Shape shape, const Activation& activation,
                         bool can_add, float* output,
                         absl::FunctionRef<void(float* output, const Epilogue&)> produce);

// The same for a convolution in either layout. `produce` sees channels last.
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
