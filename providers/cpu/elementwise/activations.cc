// The activation operators. For float32, the common ones use the vector code of activate.h.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "providers/cpu/common/numbers.h"
#include "providers/cpu/elementwise/activate.h"
#include "providers/cpu/elementwise/math_functions.h"
#include "providers/cpu/elementwise/row_functions.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

constexpr TypeSet kActivatedTypes =
    kOnnxErfTypes | kOnnxExpTypes | kOnnxGeluTypes | kOnnxHardSigmoidTypes | kOnnxHardSwishTypes |
    kOnnxLeakyReluTypes | kOnnxSigmoidTypes | kOnnxSwishTypes | kOnnxTanhTypes;

template <class T>
void ActivateRow(const Row& row) {
  Activate(*row.at<Isa>(2), *row.at<Activation>(3), row.at<T>(1), row.at<T>(0), row.count);
}

// Returns null unless the activation has vector code for float64.
RowFunction VectorOfDoubles(Isa isa, Activation::Kind kind) {
  if constexpr (kActivatedTypes.contains(kFloat64)) {
    if (kind == Activation::kExp) return MathFunction<Math::kExp, double>(isa);
    if (kind == Activation::kSigmoid) return MathFunction<Math::kSigmoid, double>(isa);
    if (kind == Activation::kTanh) return MathFunction<Math::kTanh, double>(isa);
  }
  return nullptr;
}

constexpr auto kIntegerErf = []<class T>(T x) { return ConvertNumber<T>(std::erf(x)); };

}  // namespace

// Serves every operator that ParseActivation knows.
Kernel MakeActivation(PrepareContext& context) {
  const std::optional<Activation> activation = ParseActivation(context.op(), context.attributes());
  if (!activation) Fail(TENON_INTERNAL_ERROR, context.op(), " has no vector code");
  RowFunction function = nullptr;
  Dispatch<kActivatedTypes>(context.input(0).type(), [&]<class T> {
    if constexpr (std::is_integral_v<T>) {
      function = ApplyToRow<decltype(kIntegerErf), T>;
    } else {
      if (std::is_same_v<T, double>) function = VectorOfDoubles(IsaOf(context), activation->kind);
      if (function == nullptr) function = ActivateRow<T>;
    }
  });
  Program program;
  program.Add(function, {Program::Input(0), program.Parameter(IsaOf(context)),
                         program.Parameter(*activation)});
  return std::move(program).AsKernel();
}

Kernel MakeClip(PrepareContext& context) {
  Program program;
  Dispatch<kOnnxClipTypes>(context.input(0).type(), [&]<class T> {
    const auto bound = [&](size_t index, std::string_view attribute, T fallback) {
      if (context.input(index)) return Program::Input(index);
      if (!context.attributes().Find(attribute)) return program.Parameter(fallback);
      return program.Parameter(ConvertNumber<T>(context.attributes().Float(attribute, 0)));
    };
    using Clip = decltype([](T x, T low, T high) {
      const T raised = x < low ? low : x;
      return raised > high ? high : raised;
    });
    program.Add(VectorRow<Clip, T, T, T>(context),
                {Program::Input(0), bound(1, "min", std::numeric_limits<T>::lowest()),
                 bound(2, "max", std::numeric_limits<T>::max())});
  });
  return std::move(program).AsKernel();
}

Kernel MakeRelu(PrepareContext& context) {
  return Unary<kOnnxReluTypes>(context, []<class T>(T x) { return x < 0 ? T{0} : x; });
}

Kernel MakeSoftsign(PrepareContext& context) {
  return Unary<kOnnxSoftsignTypes>(context, [](auto x) { return x / (1 + std::abs(x)); });
}

Kernel MakeSqrt(PrepareContext& context) {
  return Unary<kOnnxSqrtTypes>(context, [](auto x) { return std::sqrt(x); });
}

Kernel MakeThresholdedRelu(PrepareContext& context) {
  return UnaryWith<kOnnxThresholdedReluTypes>(context, context.attributes().Float("alpha"),
                                              [](auto x, auto alpha) { return x > alpha ? x : 0; });
}

}  // namespace tenon::cpu
