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

// An index that is out of range writes the value for "off" to the first position.
void ExpandOneHot(Composite& c) {
  const Wire depth = c.Reshape(c.Cast(c.input(1), kInt64), {});
  const int64_t axis = c.attributes().Int("axis");
  Wire index = c.Unsqueeze(c.Cast(c.input(0), kInt64), {axis});
  const Wire zero = c.Like(0, index);
  if (c.node().opset >= 11) {
    index = c.Op("Where", {c.Op("Less", {index, zero}), index + depth, index});
  }
  const Wire is_inside =
      c.Op("And", {c.Op("Less", {c.Like(-1, index), index}), c.Op("Less", {index, depth})});
  const Wire off = c.Op("Gather", {c.input(2), zero});
  const Wire on = c.Op("Gather", {c.input(2), c.Like(1, index)});
  const Wire shape = c.Concat({c.Sizes(index, 0, axis), c.Reshape(depth, {1}),
                               c.Sizes(index, axis == -1 ? INT32_MAX : axis + 1)});
  c.Return(c.Op("ScatterElements",
                {c.Op("Expand", {off, shape}), c.Op("Where", {is_inside, index, zero}),
                 c.Op("Where", {is_inside, on, off})},
                {{"axis", axis}}));
}

}  // namespace tenon::core
