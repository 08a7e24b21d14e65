// The activation operators. For float32, the common ones use the vector code of activate.h.

#include <algorithm>
#include <cmath>
#include <limits>

#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/elementwise/activate.h"
#include "providers/cpu/elementwise/row_functions.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

constexpr uint32_t kOverwritesInput = 1;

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

template <TypeSet kTypes, class Function>
Kernel MapFloats(const Context& context, Function function) {
  Kernel kernel = {.in_place = {kOverwritesInput}};
  Dispatch<kTypes>(context.input(0).type(), [&]<class T> {
    kernel.run = [function](KernelContext& run) { MapInput<T>(run, function); };
  });
  return kernel;
}

bool IsFloat32(const Context& context) { return context.input(0).type() == kFloat32; }

constexpr auto kSoftplus = []<class T>(T x) {
  return std::max<T>(x, 0) + std::log1p(std::exp(-std::abs(x)));
};

constexpr bool kHasDoubles =
    (kOnnxErfTypes | kOnnxExpTypes | kOnnxGeluTypes | kOnnxHardSigmoidTypes | kOnnxHardSwishTypes |
     kOnnxLeakyReluTypes | kOnnxSigmoidTypes | kOnnxSwishTypes | kOnnxTanhTypes)
        .contains(kFloat64);

template <class T>
void Clip(const KernelContext& context) {
  const auto bound = [&](size_t index, std::string_view attribute, T fallback) {
    if (context.input(index)) return context.Input<T>(index)[0];
    if (!context.attributes().Find(attribute)) return fallback;
    return ConvertNumber<T>(context.attributes().Float(attribute, 0));
  };
  const T low = bound(1, "min", std::numeric_limits<T>::lowest());
  const T high = bound(2, "max", std::numeric_limits<T>::max());
  if constexpr (std::is_same_v<T, float>) {
    ActivateInput(context, {.low = low, .high = high});
  } else {
    MapInput<T>(context, [=](T x) { return std::min(std::max(x, low), high); });
  }
}

}  // namespace

// Serves every operator that ParseActivation knows. Types other than float32 are computed in
// float64.
Kernel MakeActivation(PrepareContext& context) {
  const std::optional<Activation> activation = ParseActivation(context.op(), context.attributes());
  if (!activation) Fail(TENON_INTERNAL_ERROR, context.op(), " has no vector code");
  if (kHasDoubles && !IsFloat32(context)) {
    return {[parsed = *activation](KernelContext& run) {
              const std::span<const double> input = NumbersAs<double>(run, run.input(0));
              const TensorView output = run.output(0);
              double* results = output.type() == kFloat64 ? run.Output<double>(0).data()
                                                          : run.Scratch<double>(output.count());
              Activate(IsaOf(run), parsed, input.data(), results, output.count());
              for (int64_t i = 0; results != output.data() && i < output.count(); ++i) {
                StoreNumber(output.type(), output.data(), i, results[i]);
              }
            },
            {kOverwritesInput}};
  }
  return {[parsed = *activation](KernelContext& run) { ActivateInput(run, parsed); },
          {kOverwritesInput}};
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
  return KernelByType<kOnnxClipTypes>(context, []<class T> { return Clip<T>; }, kOverwritesInput);
}

Kernel MakeCelu(PrepareContext& context) {
  const float alpha = context.attributes().Float("alpha");
  return MapFloats<kOnnxCeluTypes>(
      context, [=](auto x) { return x > 0 ? x : alpha * std::expm1(x / alpha); });
}

Kernel MakeElu(PrepareContext& context) {
  const float alpha = context.attributes().Float("alpha");
  return MapFloats<kOnnxEluTypes>(context,
                                  [=](auto x) { return x > 0 ? x : alpha * std::expm1(x); });
}

Kernel MakeSelu(PrepareContext& context) {
  const float alpha = context.attributes().Float("alpha");
  const float gamma = context.attributes().Float("gamma");
  return MapFloats<kOnnxSeluTypes>(
      context, [=](auto x) { return gamma * (x > 0 ? x : alpha * std::expm1(x)); });
}

Kernel MakeThresholdedRelu(PrepareContext& context) {
  const float alpha = context.attributes().Float("alpha");
  return MapFloats<kOnnxThresholdedReluTypes>(context, [=](auto x) { return x > alpha ? x : 0; });
}

Kernel MakeMish(PrepareContext& context) {
  return MapFloats<kOnnxMishTypes>(context, [](auto x) { return x * std::tanh(kSoftplus(x)); });
}

Kernel MakeSoftplus(PrepareContext& context) {
  return MapFloats<kOnnxSoftplusTypes>(context, kSoftplus);
}

Kernel MakeSoftsign(PrepareContext& context) {
  return MapFloats<kOnnxSoftsignTypes>(context, [](auto x) { return x / (1 + std::abs(x)); });
}

}  // namespace tenon::cpu
