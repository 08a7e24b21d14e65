// Shape rules of operators that work on one element at a time.

#include "core/ops/rule.h"

namespace tenon::core {
namespace {

// Inputs after the first are single values.
void RequireScalarParameters(const RuleContext& context) {
  for (size_t i = 1; i < context.input_count(); ++i) {
    if (!context.input(i)) continue;
    Require(MayEqual(Product(context.shape(i)), 1), "input ", i,
            " should be one value, but has shape ", context.shape(i));
  }
}

}  // namespace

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
  RequireScalarParameters(context);
  context.SetShape(0, context.shape(0));
}

void DropoutShape(RuleContext& context) {
  RequireScalarParameters(context);
  context.SetShape(0, context.shape(0));
  context.SetShape(1, context.shape(0));
}

}  // namespace tenon::core
