// Layers of sequence models that other operators make up.

#include "core/ops/composite.h"
#include "core/ops/rule.h"

namespace tenon::core {

// Only its twin in com.microsoft has a dilation.
void ExpandCausalConv(Composite& c) {
  const int64_t dilation = c.attributes().Int("dilation", 1);
  Require(dilation > 0 && dilation <= INT32_MAX, "the dilation is out of range");
  const Wire x = c.input(0);
  const Wire weights = c.input(1);
  const Wire padded =
      c.input(3)
          ? c.Concat({c.input(3), x}, 2)
          : c.Op("Pad",
                 {x, c.Ints({0, 0, Product(Dims{weights.FixedDim(2) - 1, dilation}), 0, 0, 0})});
  const Wire y = c.Op("Conv", {padded, weights, c.input(2)},
                      {{"group", weights.FixedDim(0)}, {"dilations", Dims{dilation}}});
  c.Return(
      c.attributes().Choose("activation", {"none", "silu", "swish"}) == 0 ? y : c.Op("Swish", {y}));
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
                         ? c.Like(c.attributes().Float("scale", 1), q)
                         : c.Op("Reciprocal", {c.Op("Sqrt", {c.Cast(c.Sizes(q, 3), precision)})});
  const Wire scores = apart(c.Op("MatMul", {grouped(q * scale), c.Transpose(k, {0, 1, 3, 2})}));
  const Wire weights = c.Apply("prob_mod", c.Op("Softmax", {c.Apply("score_mod", scores)}));
  c.Return(c.Cast(apart(c.Op("MatMul", {grouped(weights), c.Cast(c.input(2), precision)})), type));
}

}  // namespace tenon::core
