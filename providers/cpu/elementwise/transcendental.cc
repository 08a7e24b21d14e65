// The transcendental operators of one input, such as Log, Sin and Elu.

#include <utility>

#include "providers/cpu/elementwise/math_functions.h"
#include "providers/cpu/elementwise/row_functions.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

template <TypeSet kTypes, Math kFunction>
RowFunction MathFunctionOf(const Context& context) {
  RowFunction function = nullptr;
  Dispatch<kTypes>(context.input(0).type(),
                   [&]<class T> { function = MathFunction<kFunction, T>(IsaOf(context)); });
  return function;
}

// Computes x > 0 ? a * x : b * expm1(c * x).
template <TypeSet kTypes>
Kernel EluKernel(const Context& context, double a, double b, double c) {
  Program program;
  const auto number = [&](double x) { return ParameterLikeInput<kTypes>(context, program, x); };
  program.Add(MathFunctionOf<kTypes, Math::kElu>(context),
              {Program::Input(0), number(a), number(b), number(c)});
  return std::move(program).AsKernel();
}

}  // namespace

#define TENON_MATH(op)                                                                   \
  Kernel Make##op(PrepareContext& context) {                                             \
    return ElementwiseKernel(1, MathFunctionOf<kOnnx##op##Types, Math::k##op>(context)); \
  }

TENON_MATH(Acos)
TENON_MATH(Acosh)
TENON_MATH(Asin)
TENON_MATH(Asinh)
TENON_MATH(Atan)
TENON_MATH(Atanh)
TENON_MATH(Cos)
TENON_MATH(Cosh)
TENON_MATH(Expm1)
TENON_MATH(Log)
TENON_MATH(Log1p)
TENON_MATH(Mish)
TENON_MATH(Sin)
TENON_MATH(Sinh)
TENON_MATH(Softplus)
TENON_MATH(Tan)
#undef TENON_MATH

Kernel MakeCelu(PrepareContext& context) {
  const double alpha = context.attributes().Float("alpha");
  return EluKernel<kOnnxCeluTypes>(context, 1, alpha, 1 / alpha);
}

Kernel MakeElu(PrepareContext& context) {
  return EluKernel<kOnnxEluTypes>(context, 1, context.attributes().Float("alpha"), 1);
}

Kernel MakeSelu(PrepareContext& context) {
  const double gamma = context.attributes().Float("gamma");
  return EluKernel<kOnnxSeluTypes>(context, gamma, gamma * context.attributes().Float("alpha"), 1);
}

}  // namespace tenon::cpu
