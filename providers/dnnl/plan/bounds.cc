#include "providers/dnnl/plan/bounds.h"

#include <algorithm>
#include <cmath>

namespace tenon::onednn {
namespace {

using enum dnnl::algorithm;

// A bound on the magnitude of a function's result, given bounds on its input and on its second
// operand.
double BoundAfter(const Function& function, double bound, double operand) {
  const double alpha = function.alpha;
  const double beta = function.beta;
  switch (function.kind) {
    case binary_add:
    case binary_sub:
      return bound + operand;
    case binary_mul:
      return bound * operand;
    case eltwise_linear:
      return std::abs(alpha) * bound + std::abs(beta);
    case eltwise_clip:
      return std::max(std::abs(std::clamp(-bound, alpha, beta)),
                      std::abs(std::clamp(bound, alpha, beta)));
    case eltwise_hardsigmoid:
    case eltwise_tanh:
      return 1;
    case eltwise_elu:
    case eltwise_relu:
      return bound * (1 + std::abs(alpha));
    case eltwise_abs:
    case eltwise_gelu_erf:
    case eltwise_gelu_tanh:
    case eltwise_hardswish:
    case eltwise_swish:
      return bound;
    default:
      return HUGE_VAL;
  }
}

}  // namespace

double StoredBound(double bound, DataType type) {
  const bool fits = type == DataType::f16 ? bound <= LargestFinite(kFloat16)
                                          : type == DataType::f32 || type == DataType::bf16;
  return fits && bound <= kSafeBound ? bound : HUGE_VAL;
}

double ResultBound(const Operation& operation,
                   const std::function<double(const Tensor&)>& bound_of) {
  if (operation.sum_terms == 0) return HUGE_VAL;
  auto bound = static_cast<double>(operation.sum_terms);
  for (const Argument& argument : operation.arguments) {
    if (!(bound <= kSafeBound)) return HUGE_VAL;
    const double own = bound_of(argument.tensor);
    bound = argument.role == DNNL_ARG_BIAS ? bound + own : bound * own;
  }
  for (const Function& function : operation.post_ops) {
    if (!(bound <= kSafeBound)) return HUGE_VAL;
    bound = BoundAfter(function, bound, function.operand ? bound_of(*function.operand) : 0);
  }
  return StoredBound(bound, DataType::f32);
}

}  // namespace tenon::onednn
