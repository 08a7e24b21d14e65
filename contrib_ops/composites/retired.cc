// The experimental operators that ONNX dropped with opset 10. Models of that time, such as those
// converted from Core ML and Caffe2, still have them, and ONNX Runtime still runs them.

#include <algorithm>
#include <limits>

#include "core/compiler/composites/composite.h"

namespace tenon::core {
namespace {

// A float attribute, in the type of the data.
Wire Number(Composite& c, std::string_view name) {
  return c.Like(c.attributes().Float(name), c.input(0));
}

}  // namespace

void ExpandAffine(Composite& c) { c.Return(c.input(0) * Number(c, "alpha") + Number(c, "beta")); }

void ExpandScale(Composite& c) { c.Return(c.input(0) * Number(c, "scale")); }

// ScaledTanh and ParametricSoftplus are alpha * f(beta * x).
void ExpandScaledFunction(Composite& c) {
  Require(c.attributes().Find("alpha") && c.attributes().Find("beta"), "alpha or beta is missing");
  const char* function = c.node().op == "ScaledTanh" ? "Tanh" : "Softplus";
  c.Return(c.Op(function, {c.input(0) * Number(c, "beta")}) * Number(c, "alpha"));
}

// There is a bias for each channel.
void ExpandImageScaler(Composite& c) {
  const Wire scaled = c.input(0) * Number(c, "scale");
  if (c.attributes().Floats("bias").empty()) return c.Return(scaled);
  const Wire bias = c.Unsqueeze(c.Constant(c.attributes().Find("bias")), {1, 2});
  c.Return(scaled + c.Cast(bias, scaled.type()));
}

// The border is left, top, right and bottom. `scale` is a height and a width, which take the place
// of the last two.
void ExpandCrop(Composite& c) {
  const Shape border = c.attributes().Ints("border");
  const Shape size = c.attributes().Ints("scale");
  const auto is_size = [](int64_t number) { return number >= 0 && number <= INT32_MAX; };
  Require(border.size() == 4 && std::ranges::all_of(border, is_size), "the border ", border,
          " is not four sizes");
  Require((size.empty() || size.size() == 2) && std::ranges::all_of(size, is_size), "the scale ",
          size, " is not a height and a width");
  if (size.empty()) {
    const Wire pads = c.Ints({0, 0, -border[1], -border[0], 0, 0, -border[3], -border[2]});
    return c.Return(c.Op("Pad", {c.input(0), pads}));
  }
  const Wire part =
      c.Op("Slice", {c.input(0), c.Ints({border[1], border[0]}),
                     c.Ints({border[1] + size[0], border[0] + size[1]}), c.Ints({2, 3})});
  // Slice would stop at the edge of an image that is too small, and Reshape then refuses that.
  c.Return(c.Reshape(part, {0, 0, size[0], size[1]}));
}

void ExpandDynamicSlice(Composite& c) {
  c.Return(c.Op("Slice", {c.input(0), c.input(1), c.input(2), c.input(3)}));
}

// The statistics span the batch. There is no epsilon, but the least one makes constant data zero.
void ExpandEarlyMeanVariance(Composite& c) {
  const Wire x = c.input(0);
  const Dims axes = c.attributes().Flag("across_channels") ? Dims{0, 1, 2, 3} : Dims{0, 2, 3};
  if (!c.attributes().Flag("normalize_variance")) {
    return c.Return(x - c.Op("ReduceMean", {x, c.Ints(axes)}));
  }
  c.Return(c.Op("MeanVarianceNormalization", {x},
                {{"axes", axes}, {"epsilon", std::numeric_limits<float>::min()}}));
}

void ExpandEarlyThresholdedRelu(Composite& c) {
  c.Return(c.Op("ThresholdedRelu", {c.input(0)}, {"alpha"}));
}

}  // namespace tenon::core
