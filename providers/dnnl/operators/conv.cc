// Translates Conv and ConvTranspose.

#include <algorithm>
#include <optional>
#include <utility>

#include "providers/dnnl/host/scatter.h"
#include "providers/dnnl/kernels.h"
#include "providers/dnnl/primitives/joins.h"
#include "providers/dnnl/primitives/windows.h"

namespace tenon::onednn {
namespace {

// The shape of the weights. On trial, unknown sizes are guessed to fit the input, the bias and the
// attributes.
Dims FilterShape(const Node& node, int64_t groups, bool transposed) {
  const int64_t channels = node.input(0).shape()[1];
  const int64_t inputs = IsKnown(channels) ? channels : groups;
  const int64_t outputs =
      node.input(2) ? GuessShape(node.input(2).shape(), Dims{groups})[0] : groups;
  Dims hint = transposed ? Dims{inputs, outputs / groups} : Dims{outputs, inputs / groups};
  const Shape kernel = node.attributes().Ints("kernel_shape");
  hint.append(kernel.empty() ? Dims::Filled(node.input(0).rank() - 2, 1) : Dims(kernel));
  return GuessShape(node.input(1).shape(), hint);
}

// The result of convolving an empty input: the bias, or zeros.
Result BiasAlone(Builder& builder, const Operation& convolution,
                 const std::optional<Tensor>& bias) {
  Dims channels = Dims::Filled(convolution.dims.size(), 1);
  channels[1] = convolution.dims[1];
  if (!bias) return builder.Fill(convolution.dims, convolution.type, 0);
  return builder.Expand(builder.Reshape(*bias, channels), convolution.dims);
}

// Moves the padding from the window into the image.
Tensor TakePadding(Builder& builder, Tensor x, Window& window) {
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    x = PadWithZeros(builder, x, 2 + axis, std::exchange(window.before[axis], 0),
                     std::exchange(window.after[axis], 0));
    window.input[axis] = x.shape()[2 + axis];
  }
  return x;
}

// Computes a ConvTranspose on the host, on top of a copy of `start`.
Tensor ScatterOnHost(Builder& builder, const Scattering& sizes, const Tensor& x,
                     const Tensor& weights, const Tensor& start) {
  const auto floats = [&](const Tensor& tensor) {
    return builder.MakePlain(tensor, DataType::f32);
  };
  const Tensor result = Builder::Temporary(Plain(start.shape(), DataType::f32));
  builder.AddHostStep({floats(x), floats(weights), floats(start), result},
                      [sizes](const HostCall& call) {
                        std::ranges::copy(call.Floats(2), call.Floats(3).begin());
                        AddScattered(call.context, sizes, call.Floats(0).data(),
                                     call.Floats(1).data(), call.Floats(3));
                      });
  return builder.MakePlain(result, x.type());
}

Result Convolve(Node& node, bool transposed) {
  Builder& builder = node.builder();
  const int64_t groups = node.attributes().Int("group");
  const Dims filters = FilterShape(node, groups, transposed);
  const Shape kernel = Shape(filters).subspan(2);
  const Tensor weights = node.Weights(filters, [&](const Tensor& stored) {
    Tensor split = SplitGroups(builder, stored, groups);
    Dims order = FirstAxes(split.shape().size());
    if (transposed) std::swap(order[groups > 1 ? 1 : 0], order[groups > 1 ? 2 : 1]);
    split.layout = Transposed(split.layout, order);
    return split;
  });
  const Tensor x = ImageOf(node, transposed ? filters[0] : filters[1] * groups, kernel);
  const Dims shape = x.shape();
  const Shape space = Shape(shape).subspan(2);
  Window window = transposed ? Window::Transposed(node.attributes(), space, kernel)
                             : Window(node.attributes(), space, kernel);
  std::optional<Tensor> bias;
  if (node.input(2)) bias = node.Input(2, Dims{transposed ? filters[1] * groups : filters[0]});
  Operation convolution = Convolution(builder, x, weights, bias, window, transposed);
  if (x.count() == 0) return BiasAlone(builder, convolution, bias);
  // A weight that is not finite turns a zero into NaN. That matters because oneDNN skips the zeros
  // of a Conv's padding, and may multiply zeros of its own in a ConvTranspose.
  const bool is_padded =
      std::max(std::ranges::max(window.before), std::ranges::max(window.after)) > 0;
  if (!(transposed || is_padded) || builder.AssumeSafe(weights)) return convolution;
  if (transposed) {
    return ScatterOnHost(builder, {window, groups, filters[0] / groups, filters[1]}, x, weights,
                         builder.Finish(BiasAlone(builder, convolution, bias)));
  }
  const Tensor padded = TakePadding(builder, x, window);
  return Convolution(builder, padded, weights, bias, window, transposed);
}

}  // namespace

Result TranslateConv(Node& node) { return Convolve(node, /*transposed=*/false); }
Result TranslateConvTranspose(Node& node) { return Convolve(node, /*transposed=*/true); }

// oneDNN's deconvolution cannot extend the output by more than a stride past its natural end. The
// trial finds such nodes only if the sizes that decide the matter are known.
void CheckConvTranspose(PrepareContext& context) {
  CheckOperands(context);
  const Attributes attributes = context.attributes();
  const auto is_known = [&](size_t i) {
    return std::ranges::all_of(context.input(i).shape().subspan(2), IsKnown);
  };
  if (attributes.Find("output_shape") && !is_known(0)) Decline("output_shape needs fixed sizes");
  if (!attributes.Find("kernel_shape") && !is_known(1)) Decline("the kernel's size is not known");
  CheckSpeed(context);
}

}  // namespace tenon::onednn
