// Operators that select or place elements, in terms of simpler ones.

#include "core/compiler/composites/composite.h"

namespace tenon::core {

// Pad crops where its amounts are negative, and division rounds both ways toward the start.
void ExpandCenterCropPad(Composite& c) {
  const Wire axes = c.attributes().Find("axes") ? c.Ints(c.attributes().Ints("axes")) : Wire();
  const Wire sizes = c.Sizes(c.input(0), 0);
  const Wire growth = c.Cast(c.input(1), kInt64) - (axes ? c.Op("Gather", {sizes, axes}) : sizes);
  const Wire before = growth / c.Like(2, growth);
  c.Return(c.Op("Pad", {c.input(0), c.Concat({before, growth - before}), {}, axes}));
}

void ExpandCompress(Composite& c) {
  const Wire x = c.attributes().Find("axis") ? c.input(0) : c.Reshape(c.input(0), {-1});
  c.Return(c.Op("Gather", {x, c.Reshape(c.Op("NonZero", {c.Reshape(c.input(1), {-1})}), {-1})},
                {"axis"}));
}

void ExpandEyeLike(Composite& c) {
  Require(!c.input(0).has_rank() || c.input(0).rank() == 2, "the input is no matrix");
  const Wire k = c.Constant(Tensor::Scalar(c.attributes().Int("k")));
  const Wire ones =
      c.Op("Expand", {c.Scalar(1, c.node().output()->type()), c.Sizes(c.input(0), 0)});
  c.Return(c.Op("Trilu", {c.Op("Trilu", {ones, k}), k}, {{"upper", 0}}));
}

// Before opset 13, the axis and all after it count as one.
void ExpandHardmax(Composite& c) {
  const bool is_old = c.node().opset < 13;
  const Wire x = is_old ? c.Op("Flatten", {c.input(0)}, {"axis"}) : c.input(0);
  const int64_t axis = is_old ? -1 : c.attributes().Int("axis");
  const Wire best = c.Op("ArgMax", {x}, {{"axis", axis}, {"keepdims", 0}});
  const Wire depth = c.Op("Gather", {c.Sizes(x, 0), c.Ints({axis})});
  const Wire y = c.Op("OneHot", {best, depth, c.Cast(c.Ints({0, 1}), x.type())}, {{"axis", axis}});
  c.Return(is_old ? c.Op("Reshape", {y, c.Sizes(c.input(0), 0)}) : y);
}

// The indices count through the whole result, whose shape is given or follows from the window.
void ExpandMaxUnpool(Composite& c) {
  const Wire x = c.input(0);
  const Dims kernel = c.attributes().Ints("kernel_shape");
  const Window window =
      Window::Transposed(c.attributes(), Dims::Filled(kernel.size(), kUnknown), kernel);
  Dims factors = {1, 1};
  Dims terms = {0, 0};
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    factors.push_back(window.strides[axis]);
    terms.push_back(kernel[axis] - window.strides[axis] - window.before[axis] - window.after[axis]);
  }
  const Wire shape = c.input(2) ? c.input(2) : c.Sizes(x, 0) * c.Ints(factors) + c.Ints(terms);
  const Wire zeros = c.Op("Expand", {c.Like(0, x), c.Op("ReduceProd", {shape})});
  const Wire flat =
      c.Op("ScatterElements", {zeros, c.Reshape(c.input(1), {-1}), c.Reshape(x, {-1})});
  c.Return(c.Op("Reshape", {flat, shape}, {{"allowzero", 1}}));
}

void ExpandOneHot(Composite& c) {
  const Wire depth = c.Reshape(c.Cast(c.input(1), kInt64), {});
  Wire index = c.Cast(c.input(0), kInt64);
  if (c.node().opset >= 11) {
    index = c.Op("Where", {c.Op("Less", {index, c.Like(0, index)}), index + depth, index});
  }
  const int64_t axis = c.attributes().Int("axis");
  Require(axis >= -TENON_MAX_RANK && (axis < 0 || axis <= index.rank()), "axis ", axis,
          " is out of range");
  Dims trailing = FirstAxes(axis < 0 ? -1 - axis : index.rank() - axis);
  for (int64_t& each : trailing) ++each;
  const Wire is_hot =
      c.Op("Equal", {c.Unsqueeze(index, {axis}), c.Unsqueeze(c.Iota(depth), trailing)});
  const auto value = [&](int which) {
    return c.Op("Gather", {c.input(2), c.Scalar(which, kInt64)});
  };
  c.Return(c.Op("Where", {is_hot, value(1), value(0)}));
}

}  // namespace tenon::core
