// Activation functions. The common ones have vector code for float32.

#include <algorithm>
#include <cmath>

#include "providers/cpu/compute/elementwise.h"
#include "providers/cpu/compute/epilogue.h"
#include "providers/cpu/compute/numbers.h"
#include "providers/cpu/compute/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

constexpr uint32_t kOverInput = 1;

void ActivateInput(const KernelContext& context, const Activation& activation) {
  ActivateAll(context, activation, context.Input<float>(0).data(), context.Output<float>(0).data(),
              context.output(0).count());
}

template <class T, class Function>
void MapInput(const KernelContext& context, const Function& function) {
  const T* input = context.Input<T>(0).data();
  T* output = context.Output<T>(0).data();
  ParallelItems(context, context.output(0).count(), 1,
                [=](int64_t i) { output[i] = function(input[i]); });
}

template <class Function>
Kernel MapFloats(Function function) {
  return {[function](KernelContext& context) { MapInput<float>(context, function); }, kOverInput};
}

bool IsFloat32(const Context& context) { return context.input(0).type() == kFloat32; }

float Softplus(float x) { return std::max(x, 0.0F) + std::log1p(std::exp(-std::abs(x))); }

template <class T>
void Clip(const KernelContext& context) {
  const auto bound = [&](size_t index, std::string_view attribute, T fallback) {
    if (context.input(index)) return context.Input<T>(index)[0];
    if (!context.attributes().Find(attribute)) return fallback;
    return ConvertNumber<T>(context.attributes().Float(attribute, 0));
  };
  const T low = bound(1, "min", kLowest<T>);
  const T high = bound(2, "max", kHighest<T>);
  if constexpr (std::is_same_v<T, float>) {
    ActivateInput(context, {.low = low, .high = high});
  } else {
    MapInput<T>(context, [=](T x) { return std::min(std::max(x, low), high); });
  }
}

}  // namespace

Kernel MakeActivation(PrepareContext& context) {
  const std::optional<Activation> activation = ParseActivation(context.op(), context.attributes());
  if (!activation) Fail(TENON_INTERNAL_ERROR, context.op(), " has no vector code");
  return {[parsed = *activation](KernelContext& run) { ActivateInput(run, parsed); }, kOverInput};
}

Kernel MakeRelu(PrepareContext& context) {
  if (IsFloat32(context)) return MakeActivation(context);
  return Unary<kOnnxReluTypes>(context, []<class T>(T x) { return std::max<T>(x, 0); });
}

Kernel MakeSqrt(PrepareContext& context) {
  if (IsFloat32(context)) return MakeActivation(context);
  return Unary<kOnnxSqrtTypes>(context, [](auto x) { return std::sqrt(x); });
}

Kernel MakeClip(PrepareContext& context) {
  return KernelByType<kOnnxClipTypes>(context, []<class T> { return Clip<T>; }, kOverInput);
}

Kernel MakeCelu(PrepareContext& context) {
  const float alpha = context.attributes().Float("alpha", 1);
  return MapFloats([=](float x) { return x > 0 ? x : alpha * std::expm1(x / alpha); });
}

Kernel MakeElu(PrepareContext& context) {
  const float alpha = context.attributes().Float("alpha", 1);
  return MapFloats([=](float x) { return x > 0 ? x : alpha * std::expm1(x); });
}

Kernel MakeSelu(PrepareContext& context) {
  const float alpha = context.attributes().Float("alpha", 1.67326319F);
  const float gamma = context.attributes().Float("gamma", 1.05070102F);
  return MapFloats([=](float x) { return gamma * (x > 0 ? x : alpha * std::expm1(x)); });
}

Kernel MakeThresholdedRelu(PrepareContext& context) {
  const float alpha = context.attributes().Float("alpha", 1);
  return MapFloats([=](float x) { return x > alpha ? x : 0; });
}

Kernel MakeMish(PrepareContext& /*context*/) {
  return MapFloats([](float x) { return x * std::tanh(Softplus(x)); });
}

Kernel MakeSoftplus(PrepareContext& /*context*/) { return MapFloats(Softplus); }

Kernel MakeSoftsign(PrepareContext& /*context*/) {
  return MapFloats([](float x) { return x / (1 + std::abs(x)); });
}

}  // namespace tenon::cpu
