// The shape rules of MoE and QMoE. The kernel checks the experts' weights, which it reads before
// any shape is known.

#include "core/schema/shape_rule.h"

namespace tenon::core {

void MoEShape(ShapeContext& context) {
  const Shape input = context.shape(0);
  Require(input.size() == 2 || input.size() == 3,
          "the input should have 2 or 3 axes, but has shape ", input);
  RequireRank(context, 2, 3);
  const int64_t experts = context.shape(2)[0];
  RequireShape(context, 1, Dims{Product(input.first(input.size() - 1)), experts});
  const int64_t chosen = context.attributes().Int("k");
  Require(chosen >= 1 && (chosen <= experts || !IsKnown(experts)), "k is ", chosen,
          ", not from 1 to the number of experts");
  context.SetShape(0, input);
}

void QMoEShape(ShapeContext& context) {
  constexpr size_t kRouterWeights = 14;
  MoEShape(context);
  RequireShape(context, kRouterWeights, context.shape(1));
}

}  // namespace tenon::core
