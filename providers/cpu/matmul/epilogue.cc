#include "providers/cpu/matmul/epilogue.h"

#include <array>
#include <optional>
#include <string_view>

#include "providers/cpu/common/strided.h"
#include "providers/cpu/elementwise/row_functions.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {

Activation EpilogueActivation(const Context& context) {
  const std::string_view name = context.attributes().String("activation", "");
  if (name.empty()) return {};
  const std::optional<Activation> activation = ParseActivation(name, context.attributes());
  if (!activation) Fail(TENON_UNSUPPORTED, name, " cannot be part of an epilogue");
  return *activation;
}

void CheckEpilogue(PrepareContext& context) { EpilogueActivation(context); }

void ProduceWithEpilogue(const KernelContext& context, Shape shape, const Activation& activation,
                         bool can_add, float* output,
                         absl::FunctionRef<void(float*, const Epilogue&)> produce) {
  const float* bias = context.Input<float>(kBiasInput).data();
  const TensorView residual = context.input(kResidualInput);
  const TensorView result = context.output(0);
  if (!residual || (can_add && SameShape(residual.shape(), shape))) {
    return produce(output, {bias, context.Input<float>(kResidualInput).data(), activation});
  }
  auto* product = context.Scratch<float>(ElementCount(shape));
  produce(product, {bias});
  const std::array operands = {Strided::Of(output, Strides(result.shape())),
                               Strided::Of(product, BroadcastStrides(shape, result.rank())),
                               Strided::Broadcast(residual, result.rank())};
  ForEachRow(context, result.shape(), operands, FloatArithmetic<Arithmetic::kAdd>(IsaOf(context)));
  ActivateAll(context, activation, output, output, result.count());
}

}  // namespace tenon::cpu
