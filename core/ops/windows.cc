// Shape rules of convolutions and pools.

#include "core/ops/rule.h"

namespace tenon::core {

void ConvShape(RuleContext& context) {
  const Image image(context);
  const Shape weights = context.shape(1);
  Require(weights.size() == context.input(0).rank(), "weights of shape ", weights,
          " do not fit an input of shape ", context.shape(0));
  const int64_t groups = context.attributes().Int("group", 1);
  Require(groups >= 1 && (!IsKnown(weights[0]) || weights[0] % groups == 0), weights[0],
          " output channels do not divide into ", groups, " groups");
  const int64_t channels = Product(Dims{weights[1], groups});
  Require(MayEqual(channels, image.channels), "the weights expect ", channels,
          " input channels, but the input has ", image.channels);
  const Shape kernel = context.attributes().Ints("kernel_shape");
  Require(kernel.empty() || MayEqual(kernel, weights.subspan(2)), "kernel_shape ", kernel,
          " does not match weights of shape ", weights);
  Require(!context.input(2) || MayEqual(context.shape(2), weights.first(1)),
          "expected one bias for each of ", weights[0], " output channels");
  const Window window(context.attributes(), image.space, weights.subspan(2));
  const Dims output = image.With(weights[0], window.output);
  context.SetShape(0, context.input(3) ? Broadcast(output, context.shape(3)) : output);
}

void PoolShape(RuleContext& context) {
  const Image image(context);
  const Window window(context.attributes(), image.space);
  const Dims output = image.With(image.channels, window.output);
  context.SetShape(0, output);
  context.SetShape(1, output);
}

void GlobalPoolShape(RuleContext& context) {
  const Image image(context);
  context.SetShape(0, image.With(image.channels, Dims::Filled(image.space.size(), 1)));
}

}  // namespace tenon::core
