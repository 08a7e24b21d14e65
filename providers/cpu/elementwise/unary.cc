// The elementwise operators of one input whose results are exact, such as Abs, Floor and IsNaN.

#include <cmath>
#include <limits>
#include <utility>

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
TENON_UNARY(Ceil, std::ceil(x))
TENON_UNARY(Floor, std::floor(x))
TENON_UNARY(IsNaN, std::isnan(x))
TENON_UNARY(Neg, static_cast<T>(-x))
TENON_UNARY(Reciprocal, 1 / x)
TENON_UNARY(Round, std::nearbyint(x))
TENON_UNARY(Sign, x > 0                                        ? T{1}
                  : std::is_signed_v<T> && x != 0 && !IsNan(x) ? static_cast<T>(-1)
                                                               : x)
#undef TENON_UNARY

// An infinity that is not to be detected is replaced by NaN, which equals nothing.
Kernel MakeIsInf(PrepareContext& context) {
  Program program;
  const auto wanted = [&](std::string_view flag, double infinity) {
    const double number = context.attributes().Flag(flag) ? infinity : NAN;
    return ParameterLikeInput<kOnnxIsInfTypes>(context, program, number);
  };
  const auto is_either = [](auto x, auto a, auto b) -> bool { return (x == a) | (x == b); };
  program.Add(RowFunctionOf<kOnnxIsInfTypes, 3>(context, is_either),
              {Program::Input(0), wanted("detect_negative", -INFINITY),
               wanted("detect_positive", INFINITY)});
  return std::move(program).AsKernel();
}

}  // namespace tenon::cpu
