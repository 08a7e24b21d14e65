// Shape rules of the normalizations and softmaxes.

#include <algorithm>

#include "core/ops/rule.h"

namespace tenon::core {
namespace {

void RequirePerChannelParameters(const RuleContext& context, int64_t channels) {
  for (size_t i = 1; i < context.input_count(); ++i) {
    Require(MayEqual(context.shape(i), Dims{channels}), "input ", i, " has shape ",
            context.shape(i), ", but the data has ", channels, " channels");
  }
}

}  // namespace

void SoftmaxShape(RuleContext& context) {
  SoftmaxAxis(context);
  context.SetShape(0, context.shape(0));
}

void BatchNormShape(RuleContext& context) {
  const Shape input = context.shape(0);
  Require(!input.empty(), "the input is a scalar");
  const int64_t channels = input.size() > 2 ? Image(context).channels : Product(input.subspan(1));
  RequirePerChannelParameters(context, channels);
  context.SetShape(0, input);
  context.SetShape(1, Dims{channels});
  context.SetShape(2, Dims{channels});
}

void InstanceNormShape(RuleContext& context) {
  RequirePerChannelParameters(context, Image(context.shape(0), false).channels);
  context.SetShape(0, context.shape(0));
}

void LayerNormShape(RuleContext& context) {
  const Shape input = context.shape(0);
  const size_t axis = ResolveAxis(context.attributes().Int("axis", -1), input.size());
  RequireBroadcastsTo("the scale", context.shape(1), input);
  if (context.input(2)) RequireBroadcastsTo("the bias", context.shape(2), input);
  Dims statistics = input;
  std::fill(statistics.begin() + axis, statistics.end(), 1);
  context.SetShape(0, input);
  context.SetShape(1, statistics);
  context.SetShape(2, statistics);
}

}  // namespace tenon::core
