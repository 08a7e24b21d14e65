// Shape rules of convolutions and pools.

#include <utility>

#include "core/schema/shape_rule.h"

namespace tenon::core {

namespace {

// Checks the weights and the bias, and returns the number of output channels.
int64_t CheckFilters(const ShapeContext& context, const Image& image, bool transposed,
                     size_t index = 1, size_t bias = 2) {
  const Shape weights = context.shape(index);
  Require(weights.size() == context.input(0).rank(), "weights of shape ", weights,
          " do not fit an input of shape ", context.shape(0));
  const int64_t groups = context.attributes().Int("group");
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
  Require(!context.input(bias) || MayEqual(context.shape(bias), Dims{outputs}),
          "expected one bias for each of ", outputs, " output channels");
  return outputs;
}

Dims ConvResult(const ShapeContext& context, size_t weights, size_t bias) {
  const Image image(context);
  const int64_t channels = CheckFilters(context, image, /*transposed=*/false, weights, bias);
  return image.With(
      channels,
      Window(context.attributes(), image.space, context.shape(weights).subspan(2)).output);
}

}  // namespace

void ConvShape(ShapeContext& context) {
  const Dims output = ConvResult(context, 1, 2);
  context.SetShape(0, context.input(3) ? Broadcast(output, context.shape(3)) : output);
}

void ConvIntegerShape(ShapeContext& context) {
  context.SetShape(0, ConvResult(context, 1, context.input_count()));
}

void QLinearConvShape(ShapeContext& context) { context.SetShape(0, ConvResult(context, 3, 8)); }

void DeformConvShape(ShapeContext& context) {
  Dims output = ConvResult(context, 1, 3);
  context.SetShape(0, output);
  const int64_t groups = context.attributes().Int("offset_group");
  Quotient(context.shape(0)[1], groups);
  output[1] = Product(Dims{groups, Product(context.shape(1).subspan(2))});
  RequireShape(context, 4, output);
  output[1] = Product(Dims{output[1], std::ssize(output) - 2});
  RequireShape(context, 2, output);
}

void Col2ImShape(ShapeContext& context) {
  RequireRank(context, 0, 3);
  const std::optional<Dims> size = context.ShapeOperand(1);
  const std::optional<Dims> block = context.ShapeOperand(2);
  if (!size || !block) return;
  const Shape x = context.shape(0);
  Dims output = {x[0], Quotient(x[1], Product(*block))};
  output.append(*size);
  context.SetShape(0, output);
  Require(!size->empty(), "the image has no axis");
  RequireShape(context, 0,
               Dims{x[0], x[1], Product(Window(context.attributes(), *size, *block).output)});
}

void ConvTransposeShape(ShapeContext& context) {
  const Image image(context);
  const int64_t channels = CheckFilters(context, image, /*transposed=*/true);
  const Window window =
      Window::Transposed(context.attributes(), image.space, context.shape(1).subspan(2));
  const Dims output = image.With(channels, window.output);
  context.SetShape(0, context.input(3) ? Broadcast(output, context.shape(3)) : output);
}

void PoolShape(ShapeContext& context) {
  const Image image(context);
  const Window window(context.attributes(), image.space);
  const Dims output = image.With(image.channels, window.output);
  context.SetShape(0, output);
  context.SetShape(1, output);
}

void GlobalPoolShape(ShapeContext& context) {
  const Image image(context);
  context.SetShape(0, image.With(image.channels, Dims::Filled(image.space.size(), 1)));
}

}  // namespace tenon::core
