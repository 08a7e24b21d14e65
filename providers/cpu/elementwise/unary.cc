// The elementwise operators of one input that are not activations, such as Abs, Log and Sin.

#include <cmath>

#include "providers/cpu/common/numbers.h"
#include "providers/cpu/elementwise/row_functions.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {

// Defines the factory of an operator from an expression in x, whose type is T.
#define TENON_UNARY(op, expression)                                                   \
  Kernel Make##op(PrepareContext& context) {                                          \
    return Unary<kOnnx##op##Types>(context, []<class T>(T x) { return expression; }); \
  }

TENON_UNARY(Abs, static_cast<T>(x > 0 ? x : 0 - x))
TENON_UNARY(Acos, std::acos(x))
TENON_UNARY(Acosh, std::acosh(x))
TENON_UNARY(Asin, std::asin(x))
TENON_UNARY(Asinh, std::asinh(x))
TENON_UNARY(Atan, std::atan(x))
TENON_UNARY(Atanh, std::atanh(x))
TENON_UNARY(Ceil, std::ceil(x))
TENON_UNARY(Cos, std::cos(x))
TENON_UNARY(Cosh, std::cosh(x))
TENON_UNARY(Expm1, std::expm1(x))
TENON_UNARY(Floor, std::floor(x))
TENON_UNARY(IsNaN, std::isnan(x))
TENON_UNARY(Log, std::log(x))
TENON_UNARY(Log1p, std::log1p(x))
TENON_UNARY(Neg, static_cast<T>(-x))
TENON_UNARY(Not, !x)
TENON_UNARY(Reciprocal, 1 / x)
TENON_UNARY(Round, std::nearbyint(x))
TENON_UNARY(Sign, x == 0 || IsNan(x) ? x : static_cast<T>(x > 0 ? 1 : -1))
TENON_UNARY(Sin, std::sin(x))
TENON_UNARY(Sinh, std::sinh(x))
TENON_UNARY(Tan, std::tan(x))

Kernel MakeIsInf(PrepareContext& context) {
  const bool negative = context.attributes().Flag("detect_negative");
  const bool positive = context.attributes().Flag("detect_positive");
  if (negative && positive) {
    return Unary<kOnnxIsInfTypes>(context, [](auto x) { return std::isinf(x); });
  }
  if (negative) {
    return Unary<kOnnxIsInfTypes>(context, []<class T>(T x) { return x == kLowest<T>; });
  }
  if (positive) {
    return Unary<kOnnxIsInfTypes>(context, []<class T>(T x) { return x == kHighest<T>; });
  }
  return Unary<kOnnxIsInfTypes>(context, [](auto) { return false; });
}

}  // namespace tenon::cpu
