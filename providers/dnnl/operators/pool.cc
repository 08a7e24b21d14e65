// Translates MaxPool and AveragePool.

#include <algorithm>
#include <cmath>

#include "providers/dnnl/kernels.h"
#include "providers/dnnl/plan/pointwise.h"
#include "providers/dnnl/primitives/exact.h"
#include "providers/dnnl/primitives/windows.h"

namespace tenon::onednn {
namespace {

bool CountsPadding(const NodeView& node) {
  const Attributes attributes = node.attributes();
  return node.op() == "AveragePool" && attributes.Flag("count_include_pad") &&
         (attributes.String("auto_pad", "").starts_with("SAME") ||
          std::ranges::any_of(attributes.Ints("pads"), [](int64_t pad) { return pad != 0; }));
}

// The pool's window. oneDNN cannot take a kernel that is longer than the padded input, so such a
// kernel is shortened.
Window WindowOf(const Attributes& attributes, Shape space) {
  Window window(attributes, space);
  for (size_t axis = 0; axis < space.size(); ++axis) {
    const int64_t padded = space[axis] + window.before[axis] + window.after[axis];
    if (!IsKnown(space[axis]) || space[axis] == 0) continue;
    window.kernel[axis] = std::min(window.kernel[axis], CeilDiv(padded, window.dilations[axis]));
  }
  return window;
}

// MaxPool for data that may have infinities and NaNs. oneDNN's maximum starts from the lowest
// finite float, and returns that for a window of only -infinity and NaN. A second pool marks such
// windows with 0 and all others with 1. Dividing by the marks turns the former into -infinity. A
// third pool gives 0 for a window of only NaN, and that factor makes its quotient NaN.
Result MaxPoolOfAnyValues(Builder& builder, const Tensor& x, const Window& window) {
  const auto pool = [&](const Tensor& image) {
    return builder.Finish(Pooling(algorithm::pooling_max, image, window));
  };
  const Tensor lowest = builder.Fill({}, DataType::f32, -LargestFinite(kFloat32));
  const Tensor wide = builder.MakePlain(x, DataType::f32);
  const Tensor counts =
      builder.Finish(Binary(builder, algorithm::binary_le, lowest, wide, DataType::f32));
  const Tensor numbers = CombineOnHost(builder, Combination::kAtLeast, lowest, wide);
  const auto apply = [&](algorithm operation, const Tensor& a, const Tensor& b) {
    return builder.Finish(Binary(builder, operation, a, b, DataType::f32));
  };
  const Tensor least = builder.Fill({}, DataType::f32, -INFINITY);
  const Tensor has_number = pool(apply(algorithm::binary_le, least, wide));
  const Tensor largest = apply(algorithm::binary_mul, pool(numbers), has_number);
  return builder.MakePlain(apply(algorithm::binary_div, largest, pool(counts)), x.type());
}

}  // namespace

Result TranslatePool(Node& node) {
  const Tensor x = ImageOf(node, kUnknown, node.attributes().Ints("kernel_shape"));
  const Dims shape = x.shape();
  const Image image(shape, false);
  const Window window = WindowOf(node.attributes(), image.space);
  const bool is_max = node.op() == "MaxPool";
  if (x.count() == 0) {
    const float average = CountsPadding(node) ? 0 : NAN;
    return node.builder().Fill(image.With(image.channels, window.output), x.type(),
                               is_max ? -INFINITY : average);
  }
  if (is_max && !node.builder().AssumeSafe(x)) return MaxPoolOfAnyValues(node.builder(), x, window);
  const algorithm average = CountsPadding(node) ? algorithm::pooling_avg_include_padding
                                                : algorithm::pooling_avg_exclude_padding;
  return Pooling(is_max ? algorithm::pooling_max : average, x, window);
}

void CheckPool(PrepareContext& context) {
  CheckOperands(context);
  const Window window = WindowOf(context.attributes(), Image(context).space);
  const bool is_sized = std::ranges::all_of(window.output, IsKnown);
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    if (std::max(window.before[axis], window.after[axis]) >= window.extent(axis)) {
      Decline("a window could lie wholly in the padding");
    }
    if (CountsPadding(context) && context.attributes().Flag("ceil_mode") &&
        (!is_sized || Overhang(window)[axis] > window.after[axis])) {
      Decline("oneDNN would count what ceil_mode adds as padding");
    }
  }
  CheckSpeed(context);
}

}  // namespace tenon::onednn
