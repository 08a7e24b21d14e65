// Shape rules of convolutions and pools.

#include <utility>

#include "core/ops/rule.h"

namespace tenon::core {

namespace {

// Checks the weights and the bias, and returns the number of output channels.
int64_t CheckFilters(const RuleContext& context, const Image& image, bool transposed) {
  const Shape weights = context.shape(1);
  Require(weights.size() == context.input(0).rank(), "weights of shape ", weights,
          " do not fit an input of shape ", context.shape(0));
  const int64_t groups = context.attributes().Int("group", 1);
  Require(groups >= 1 && (!IsKnown(weights[0]) || weights[0] % groups == 0), weights[0],
          transposed ? " input" : " output", " channels do not divide into ", groups, " groups");
  int64_t inputs = Product(Dims{weights[1], groups});
  int64_t outputs = weights[0];
  if (transposed) std::swap(inputs, outputs);
  Require(MayEqual(inputs, image.channels), "the weights expect ", inputs,
          " input channels, but the input has ", image.channels);
  const Shape kernel = context.attributes().Ints("kernel_shape");
  Require(kernel.empty() || MayEqual(kernel, weights.subspan(2)), "kernel_shape ", kernel,
          " does not match weights of shape ", weights);
  Require(!context.input(2) || MayEqual(context.shape(2), Dims{outputs}),
          "expected one bias for each of ", outputs, " output channels");
  return outputs;
}

}  // namespace

void ConvShape(RuleContext& context) {
  const Image image(context);
  const int64_t channels = CheckFilters(context, image, /*transposed=*/false);
  const Window window(context.attributes(), image.space, context.shape(1).subspan(2));
  const Dims output = image.With(channels, window.output);
  context.SetShape(0, context.input(3) ? Broadcast(output, context.shape(3)) : output);
}

void ConvTransposeShape(RuleContext& context) {
  const Image image(context);
  const int64_t channels = CheckFilters(context, image, /*transposed=*/true);
  const Window window =
      Window::Transposed(context.attributes(), image.space, context.shape(1).subspan(2));
  context.SetShape(0, image.With(channels, window.output));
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
