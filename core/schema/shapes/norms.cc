// Shape rules of the normalizations and softmaxes.

#include <algorithm>

#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

void RequirePerChannelParameters(const ShapeContext& context, int64_t channels) {
  for (size_t i = 1; i < context.input_count(); ++i) {
    Require(MayEqual(context.shape(i), Dims{channels}), "input ", i, " has shape ",
            context.shape(i), ", but the data has ", channels, " channels");
  }
}

}  // namespace

void SoftmaxShape(ShapeContext& context) {
  SoftmaxAxis(context);
  context.SetShape(0, context.shape(0));
}

void BatchNormShape(ShapeContext& context) {
  const Shape input = context.shape(0);
  Require(!input.empty(), "the input is a scalar");
  const int64_t channels = input.size() > 2 ? Image(context).channels : Product(input.subspan(1));
  RequirePerChannelParameters(context, channels);
  context.SetShape(0, input);
  Require(context.opset() < 14 || context.output_count() <= 3,
          "from opset 14 on, it has at most 3 outputs");
  for (size_t i = 1; i < context.output_count(); ++i) context.SetShape(i, Dims{channels});
}

void InstanceNormShape(ShapeContext& context) {
  RequirePerChannelParameters(context, Image(context.shape(0), false).channels);
  context.SetShape(0, context.shape(0));
}

// Before opset 21, the scale and bias have one value for each group.
void GroupNormShape(ShapeContext& context) {
  Require(context.input(0).rank() >= 2, "an input of shape ", context.shape(0), " has no channels");
  const int64_t channels = context.shape(0)[1];
  const int64_t groups = context.attributes().Int("num_groups");
  Require(groups >= 1 && (!IsKnown(channels) || channels % groups == 0), channels,
          " channels do not divide into ", groups, " groups");
  const Dims expected = {context.opset() < 21 ? groups : channels};
  Require(MayEqual(context.shape(1), expected) && MayEqual(context.shape(2), expected),
          "the scale and bias should have shape ", expected, ", but have ", context.shape(1),
          " and ", context.shape(2));
  context.SetShape(0, context.shape(0));
}

void LrnShape(ShapeContext& context) {
  Require(context.attributes().Int("size") >= 1, "the size is not positive");
  const Image image(context);
  context.SetShape(0, image.With(image.channels, image.space));
}

void LayerNormShape(ShapeContext& context) {
  const Shape input = context.shape(0);
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), input.size());
  RequireBroadcastsTo("the scale", context.shape(1), input);
  if (context.input(2)) RequireBroadcastsTo("the bias", context.shape(2), input);
  Dims statistics = input;
  std::fill(statistics.begin() + axis, statistics.end(), 1);
  context.SetShape(0, input);
  context.SetShape(1, statistics);
  context.SetShape(2, statistics);
}

}  // namespace tenon::core
