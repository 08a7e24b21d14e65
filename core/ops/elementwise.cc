// Shape rules of operators that work on one element at a time.

#include "core/ops/rule.h"

namespace tenon::core {

void KeepShape(RuleContext& context) { context.SetShape(0, context.shape(0)); }

void BroadcastShape(RuleContext& context) {
  Dims shape = context.shape(0);
  for (size_t i = 1; i < context.input_count(); ++i) shape = Broadcast(shape, context.shape(i));
  context.SetShape(0, shape);
}

void PReluShape(RuleContext& context) {
  RequireBroadcastsTo("the slope", context.shape(1), context.shape(0));
  context.SetShape(0, context.shape(0));
}

void ClipShape(RuleContext& context) {
  RequireOneValue(context, 1);
  RequireOneValue(context, 2);
  context.SetShape(0, context.shape(0));
}

void DropoutShape(RuleContext& context) {
  RequireOneValue(context, 1);
  RequireOneValue(context, 2);
  context.SetShape(0, context.shape(0));
  context.SetShape(1, context.shape(0));
}

void BitCastShape(RuleContext& context) {
  const ElementType from = context.input(0).type();
  const ElementType to = context.output(0).type();
  Require(Bits(from) == Bits(to) && to != kString, "the bits of ", from, " are not those of ", to);
  context.SetShape(0, context.shape(0));
}

}  // namespace tenon::core
