// Shape rules of operators that combine elements along axes.

#include "core/ops/rule.h"

namespace tenon::core {
namespace {

void SetReducedShape(const RuleContext& context, AxisSet axes) {
  const Shape input = context.shape(0);
  const bool keep = context.attributes().Flag("keepdims", true);
  Dims output;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (keep || !axes[axis]) output.push_back(axes[axis] ? 1 : input[axis]);
  }
  context.SetShape(0, output);
}

}  // namespace

void ReduceShape(RuleContext& context) {
  if (context.Known(1)) {
    SetReducedShape(context, ReducedAxes(context));
  } else if (context.attributes().Flag("keepdims", true)) {
    context.SetRank(0, context.input(0).rank());
  }
}

void ArgExtremeShape(RuleContext& context) {
  const Shape input = context.shape(0);
  const size_t axis = ResolveAxis(context.attributes().Int("axis", 0), input.size());
  Require(input[axis] != 0, "axis ", axis, " of ", input, " is empty");
  SetReducedShape(context, AxisSet().set(axis));
}

void CumSumShape(RuleContext& context) {
  RequireOneValue(context, 1);
  context.SetShape(0, context.shape(0));
}

void LogCumSumExpShape(RuleContext& context) {
  ResolveAxis(context.attributes().Int("axis", 0), context.input(0).rank());
  context.SetShape(0, context.shape(0));
}

}  // namespace tenon::core
