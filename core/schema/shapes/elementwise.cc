// Shape rules of operators that work on one element at a time.

#include "core/schema/shape_rule.h"

namespace tenon::core {

void KeepShape(ShapeContext& context) { context.SetShape(0, context.shape(0)); }

void BroadcastShape(ShapeContext& context) {
  Dims shape = context.shape(0);
  for (size_t i = 1; i < context.input_count(); ++i) shape = Broadcast(shape, context.shape(i));
  context.SetShape(0, shape);
}

void PReluShape(ShapeContext& context) {
  RequireBroadcastsTo("the slope", context.shape(1), context.shape(0));
  context.SetShape(0, context.shape(0));
}

void ClipShape(ShapeContext& context) {
  RequireOneValue(context, 1);
  RequireOneValue(context, 2);
  context.SetShape(0, context.shape(0));
}

void DropoutShape(ShapeContext& context) {
  RequireOneValue(context, 1);
  RequireOneValue(context, 2);
  context.SetShape(0, context.shape(0));
  context.SetShape(1, context.shape(0));
}

void BitCastShape(ShapeContext& context) {
  const ElementType from = context.input(0).type();
  const ElementType to = context.output(0).type();
  Require(Bits(from) == Bits(to) && to != kString, "the bits of ", from, " are not those of ", to);
  context.SetShape(0, context.shape(0));
}

}  // namespace tenon::core
