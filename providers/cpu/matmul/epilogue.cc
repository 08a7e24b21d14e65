#include "providers/cpu/matmul/epilogue.h"

#include <array>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/elementwise/arithmetic.h"

namespace tenon::cpu {

std::optional<Activation> ParseActivation(std::string_view op, const Attributes& attributes) {
  using enum Activation::Kind;
  const auto with = [&](Activation::Kind kind, float alpha, float beta = 0) {
    return Activation{.kind = kind,
                      .alpha = attributes.Float("alpha", alpha),
                      .beta = attributes.Float("beta", beta)};
  };
  if (op == "Relu") return Activation{.low = 0};
  if (op == "Clip") {
    return Activation{.low = attributes.Float("min", -LargestFinite(kFloat32)),
                      .high = attributes.Float("max", LargestFinite(kFloat32))};
  }
  if (op == "Gelu") {
    return Activation{attributes.String("approximate", "none") == "tanh" ? kGeluTanh : kGelu};
  }
  if (op == "HardSigmoid") return with(kHardSigmoid, 0.2F, 0.5F);
  if (op == "LeakyRelu") return with(kLeakyRelu, 0.01F);
  if (op == "Swish") return with(kSwish, 1);
  if (op == "Erf") return Activation{kErf};
  if (op == "Exp") return Activation{kExp};
  if (op == "HardSwish") return Activation{kHardSwish};
  if (op == "Sigmoid") return Activation{kSigmoid};
  if (op == "Sqrt") return Activation{kSqrt};
  if (op == "Tanh") return Activation{kTanh};
  return std::nullopt;
}

Activation EpilogueActivation(const Context& context) {
  const std::string_view name = context.attributes().String("activation", "");
  if (name.empty()) return {};
  const std::optional<Activation> activation = ParseActivation(name, context.attributes());
  if (!activation) Fail(TENON_UNSUPPORTED, name, " cannot be part of an epilogue");
  return *activation;
}

void CheckEpilogue(PrepareContext& context) { EpilogueActivation(context); }

void ActivateAll(const Context& context, const Activation& activation, const float* input,
                 float* output, int64_t count) {
  ParallelRanges(context, count, 1, [&](int64_t begin, int64_t end) {
    Activate(IsaOf(context), activation, input + begin, output + begin, end - begin);
  });
}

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
