// Pow, whose exponent may have another type than its base.

#include <cmath>
#include <type_traits>
#include <utility>

#include "providers/cpu/common/numbers.h"
#include "providers/cpu/elementwise/math_functions.h"
#include "providers/cpu/elementwise/row_functions.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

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

// Unlike the square root, this power is positive for -0 and for -infinity.
constexpr auto kPowerOfHalf = []<class T>(T x) {
  return x == kLowest<T> ? kHighest<T> : std::sqrt(x + T{0});
};

// Returns NaN unless the exponent is one constant number.
double FixedExponent(const Context& context) {
  const TensorView exponent = context.input(1);
  double number = NAN;
  if (!exponent.is_constant() || exponent.count() != 1) return number;
  Dispatch<kExponents>(exponent.type(),
                       [&]<class E> { number = static_cast<double>(exponent.As<const E>()[0]); });
  return number;
}

}  // namespace

void CheckPow(PrepareContext& context) {
  const ElementType type = context.input(1).type();
  if (!kExponents.contains(type)) Fail(TENON_UNSUPPORTED, "no kernel for an exponent of ", type);
}

Kernel MakePow(PrepareContext& context) {
  const double fixed = FixedExponent(context);
  if (fixed == 2) return Unary<kOnnxPowTypes, Signless>(context, [](auto x) { return x * x; });
  if (fixed == 3) return Unary<kOnnxPowTypes, Signless>(context, [](auto x) { return x * x * x; });
  if (fixed == 0.5 && kFloats.contains(context.input(0).type())) {
    return Unary<kOnnxPowTypes & kFloats>(context, kPowerOfHalf);
  }
  Program program;
  Dispatch<kOnnxPowTypes>(context.input(0).type(), [&]<class T> {
    Dispatch<kExponents>(context.input(1).type(), [&]<class E> {
      const bool is_float = std::is_same_v<T, float> && static_cast<float>(fixed) == fixed;
      RowFunction function = ApplyToRow<decltype(kPower), T, E>;
      if constexpr (std::is_same_v<T, float>) {
        if (is_float || std::is_same_v<E, float>) function = FloatPower(IsaOf(context));
      }
      program.Add(function,
                  {Program::Input(0),
                   is_float ? program.Parameter(static_cast<float>(fixed)) : Program::Input(1)});
    });
  });
  return std::move(program).AsKernel();
}

}  // namespace tenon::cpu
