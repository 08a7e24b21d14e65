// Reading a lowered node's epilogue, and applying it where a product cannot.

#pragma once

#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "providers/cpu/common/layout.h"
#include "providers/cpu/elementwise/activate.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// Nothing if the operator has no vector code. The bounds of Clip are read from attributes.
std::optional<Activation> ParseActivation(std::string_view op, const Attributes& attributes);

// What the attribute `activation` names; by default, the identity.
Activation EpilogueActivation(const Context& context);

// On all threads.
void ActivateAll(const Context& context, const Activation& activation, const float* input,
                 float* output, int64_t count);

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
