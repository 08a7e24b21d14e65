// Shape rules of operators that combine elements along axes.

#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

void SetReducedShape(const ShapeContext& context, AxisSet axes) {
  const Shape input = context.shape(0);
  const bool keep = context.attributes().Flag("keepdims");
  Dims output;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (keep || !axes[axis]) output.push_back(axes[axis] ? 1 : input[axis]);
  }
  context.SetShape(0, output);
}

}  // namespace

void ReduceShape(ShapeContext& context) {
  if (context.Known(1)) {
    SetReducedShape(context, ReducedAxes(context));
  } else if (context.attributes().Flag("keepdims")) {
    context.SetRank(0, context.input(0).rank());
  }
}

void ArgExtremeShape(ShapeContext& context) {
  const Shape input = context.shape(0);
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), input.size());
  Require(input[axis] != 0, "axis ", axis, " of ", input, " is empty");
  SetReducedShape(context, AxisSet().set(axis));
}

void CumSumShape(ShapeContext& context) {
  RequireOneValue(context, 1);
  context.SetShape(0, context.shape(0));
}

void LogCumSumExpShape(ShapeContext& context) {
  ResolveAxis(context.attributes().Int("axis"), context.input(0).rank());
  context.SetShape(0, context.shape(0));
}

}  // namespace tenon::core
