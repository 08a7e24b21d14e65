// Broadcasting arithmetic. Integers wrap around.

#include <array>
#include <cmath>
#include <utility>

#include "providers/cpu/common/numbers.h"
#include "providers/cpu/elementwise/row_functions.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

constexpr auto kAdd = []<class T>(T a, T b) { return static_cast<T>(a + b); };

// Returns whether the divisor is -1, and refuses zero. Dividing the lowest integer by -1 would
// trap, as would dividing by zero.
template <class T>
bool IsMinusOne(T divisor) {
  Require(divisor != 0, "an integer is divided by zero");
  return std::is_signed_v<T> && divisor == static_cast<T>(-1);
}

constexpr auto kDivide = []<class T>(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (IsMinusOne(b)) return static_cast<T>(-a);
  }
  return static_cast<T>(a / b);
};

// The result has the sign of the dividend, as in C.
constexpr auto kRemainder = []<class T>(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(IsMinusOne(b) ? 0 : a % b);
  } else {
    return std::fmod(a, b);
  }
};

// The result has the sign of the divisor, as in Python.
constexpr auto kModulo = []<class T>(T a, T b) {
  const T rest = kRemainder(a, b);
  if constexpr (std::is_floating_point_v<T>) {
    if (rest == 0) return std::copysign(rest, b);
  }
  return rest != 0 && (rest > 0) != (b > 0) ? static_cast<T>(rest + b) : rest;
};

constexpr TypeSet kExponents = kNumbers & kOnnxPowKept.second;

constexpr auto kPower = []<class T, class E>(T base, E exponent) {
  if (exponent == 2) return base * base;
  if (exponent == 3) return base * base * base;
  if constexpr (std::is_integral_v<T> && std::is_integral_v<E>) {
    if (std::cmp_greater_equal(exponent, 0)) {
      T result = 1;
      for (; exponent != 0; exponent /= 2, base *= base) result *= exponent % 2 != 0 ? base : 1;
      return result;
    }
  }
  return ConvertNumber<T>(std::pow(base, exponent));
};

template <TypeSet kTypes, Arithmetic kOperation, class Function>
RowFunction VectorOrPlain(const Context& context, Function function) {
  if (kTypes.contains(kFloat32) && context.input(0).type() == kFloat32) {
    return FloatArithmetic<kOperation>(IsaOf(context));
  }
  return RowFunctionOf<kTypes, 2>(context, function);
}

// Combines any number of inputs from left to right.
void Fold(const KernelContext& context, RowFunction function) {
  const TensorView output = context.output(0);
  const auto input = [&](size_t index) {
    return Strided::Broadcast(context.input(index), output.rank());
  };
  const Strided result = Strided::Dense(output);
  if (context.input_count() == 1) CopyStrided(context, output.shape(), result, input(0));
  for (size_t i = 1; i < context.input_count(); ++i) {
    ForEachRow(context, output.shape(), std::array{result, i == 1 ? input(0) : result, input(i)},
               function);
  }
}

Kernel FoldKernel(RowFunction function) {
  return {[=](KernelContext& context) { Fold(context, function); }};
}

}  // namespace

Kernel MakeAdd(PrepareContext& context) {
  return ElementwiseKernel(2, VectorOrPlain<kOnnxAddTypes, Arithmetic::kAdd>(context, kAdd));
}

Kernel MakeSub(PrepareContext& context) {
  const auto subtract = []<class T>(T a, T b) { return static_cast<T>(a - b); };
  return ElementwiseKernel(2,
                           VectorOrPlain<kOnnxSubTypes, Arithmetic::kSubtract>(context, subtract));
}

Kernel MakeMul(PrepareContext& context) {
  const auto multiply = []<class T>(T a, T b) { return static_cast<T>(a * b); };
  return ElementwiseKernel(2,
                           VectorOrPlain<kOnnxMulTypes, Arithmetic::kMultiply>(context, multiply));
}

Kernel MakeDiv(PrepareContext& context) {
  return ElementwiseKernel(2, VectorOrPlain<kOnnxDivTypes, Arithmetic::kDivide>(context, kDivide));
}

Kernel MakeMod(PrepareContext& context) {
  return context.attributes().Flag("fmod") ? Binary<kOnnxModTypes>(context, kRemainder)
                                           : Binary<kOnnxModTypes>(context, kModulo);
}

void CheckPow(PrepareContext& context) {
  const ElementType type = context.input(1).type();
  if (!kExponents.contains(type)) Fail(TENON_UNSUPPORTED, "no kernel for an exponent of ", type);
}

Kernel MakePow(PrepareContext& context) {
  RowFunction function = nullptr;
  Dispatch<kOnnxPowTypes>(context.input(0).type(), [&]<class T> {
    Dispatch<kExponents>(context.input(1).type(),
                         [&]<class E> { function = ApplyToRow<decltype(kPower), T, E>; });
  });
  return ElementwiseKernel(2, function);
}

Kernel MakePRelu(PrepareContext& context) {
  return Binary<kOnnxPReluTypes>(
      context, []<class T>(T x, T slope) { return x >= 0 ? x : static_cast<T>(x * slope); });
}

Kernel MakeMax(PrepareContext& context) {
  return FoldKernel(RowFunctionOf<kOnnxMaxTypes, 2>(context, kLarger));
}

Kernel MakeMin(PrepareContext& context) {
  return FoldKernel(RowFunctionOf<kOnnxMinTypes, 2>(context, kSmaller));
}

Kernel MakeSum(PrepareContext& context) {
  return FoldKernel(VectorOrPlain<kOnnxSumTypes, Arithmetic::kAdd>(context, kAdd));
}

Kernel MakeMean(PrepareContext& context) {
  const RowFunction add = VectorOrPlain<kOnnxMeanTypes, Arithmetic::kAdd>(context, kAdd);
  return {[=](KernelContext& run) {
    Fold(run, add);
    Dispatch<kOnnxMeanTypes>(run.input(0).type(), [&]<class T> {
      for (T& sum : run.Output<T>(0)) sum /= static_cast<T>(run.input_count());
    });
  }};
}

}  // namespace tenon::cpu
