// Layers of sequence models that other operators make up.

#include "core/compiler/composites/composite.h"

namespace tenon::core {
namespace {

// Conv needs the number of channels while loading. Without it, each window is gathered.
Wire ConvolveEachChannel(Composite& c, Wire padded, int64_t dilation) {
  const Wire x = c.input(0);
  const Wire weights = c.Widened(c.input(1));
  const Wire bias = c.Widened(c.input(2));
  const Wire length = c.Sizes(x, 2);
  if (!weights.has_rank() || weights.rank() != 3 || !IsKnown(weights.shape()[0])) {
    const Wire taps = c.Iota(c.Sizes(weights, 2)) * c.Ints({dilation});
    const Wire windows =
        c.Op("Gather", {padded, c.Unsqueeze(c.Iota(length), {1}) + taps}, {{"axis", 2}});
    return c.Op("ReduceSum", {windows * weights, c.Ints({3})}, {{"keepdims", 0}}) +
           (bias ? c.Unsqueeze(bias, {1}) : bias);
  }
  // Conv also needs one window, so an input that may be empty gets a spare one.
  const bool has_length = x.has_rank() && x.rank() == 3 && x.shape()[2] > 0;
  const Wire y = c.Op("Conv", {padded, weights, bias},
                      {{"dilations", Dims{dilation}},
                       {"group", weights.shape()[0]},
                       {"pads", Dims{0, has_length ? 0 : 1}}});
  return has_length ? y : c.Op("Slice", {y, c.Ints({0}), length, c.Ints({2})});
}

}  // namespace

void ExpandCausalConv(Composite& c) {
  const Wire x = c.input(0);
  const int64_t dilation = c.attributes().Int("dilation");
  Require(dilation >= 1 && dilation <= INT32_MAX, "the dilation ", dilation, " is out of range");
  const auto after_zeros = [&] {
    const Wire history = (c.Sizes(c.input(1), 2) - c.Ints({1})) * c.Ints({dilation});
    return c.Op("Pad", {x, c.Concat({history, c.Ints({0})}), {}, c.Ints({2})});
  };
  const Wire padded = c.input(3) ? c.Concat({c.input(3), x}, 2) : after_zeros();
  Wire y = ConvolveEachChannel(c, c.Widened(padded), dilation);
  if (c.attributes().Choose("activation", {"none", "silu", "swish"}) != 0) y = c.Op("Swish", {y});
  c.Return(c.Cast(y, x.type()));
  c.Return(c.Op("Slice", {padded, c.Sizes(x, 2), c.Ints({INT64_MAX}), c.Ints({2})}), 1);
}

// The query heads that share a key head are multiplied as more rows of one.
void ExpandFlexAttention(Composite& c) {
  if (c.node().branches.empty()) {
    return c.Return(c.Op("Attention", {c.input(0), c.input(1), c.input(2)}, {"scale"}));
  }
  const ElementType type = c.input(0).type();
  const auto precision = static_cast<ElementType>(
      c.attributes().Int("softmax_precision", type == kFloat64 ? type : kFloat32));
  const Wire q = c.Cast(c.input(0), precision);
  const Wire k = c.Cast(c.input(1), precision);
  const auto grouped = [&](Wire x) {
    return c.Op("Reshape", {x, c.Concat({c.Sizes(k, 0, 2), c.Ints({-1, 0})})});
  };
  const auto apart = [&](Wire x) {
    return c.Op("Reshape", {x, c.Concat({c.Sizes(q, 0, 3), c.Ints({0})})});
  };
  const Wire scale = c.attributes().Find("scale")
                         ? c.Like(c.attributes().Float("scale"), q)
                         : c.Op("Reciprocal", {c.Op("Sqrt", {c.Cast(c.Sizes(q, 3), precision)})});
  const Wire scores = apart(c.Op("MatMul", {grouped(q * scale), c.Transpose(k, {0, 1, 3, 2})}));
  const Wire weights = c.Apply("prob_mod", c.Op("Softmax", {c.Apply("score_mod", scores)}));
  c.Return(c.Cast(apart(c.Op("MatMul", {grouped(weights), c.Cast(c.input(2), precision)})), type));
}

}  // namespace tenon::core
