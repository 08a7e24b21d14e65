// The normalizations that ONNX Runtime's tools write, in terms of the standard ones.

#include <vector>

#include "core/compiler/composites/composite.h"

namespace tenon::core {
namespace {

// Returns the normalized data, and sets the node's outputs of the mean and the inverse deviation.
Wire Normalize(Composite& c, Wire x, Wire scale, Wire bias) {
  const std::vector<Wire> results = c.Ops("LayerNormalization", std::vector{x, scale, bias},
                                          {"axis", {"epsilon", c.attributes().Float("epsilon")}},
                                          c.wants(1) || c.wants(2) ? 3 : 1);
  for (size_t i = 1; i < results.size(); ++i) c.Return(results[i], i);
  return results[0];
}

// 1 / sqrt(mean(x * x) + epsilon), over the axes from `axis` on.
Wire InverseRootMeanSquare(Composite& c, Wire x, int64_t axis, float epsilon) {
  if (axis >= 0) axis = static_cast<int64_t>(ResolveAxis(axis, x.rank())) - x.rank();
  Dims axes;
  for (; axis < 0; ++axis) axes.push_back(axis);
  x = c.Cast(x, x.type() == kFloat64 ? kFloat64 : kFloat32);
  const Wire square = c.Op("ReduceMean", {x * x, c.Ints(axes)}) + c.Like(epsilon, x);
  return c.Cast(c.Op("Reciprocal", {c.Op("Sqrt", {square})}), kFloat32);
}

// `read(index, rows)` gives these rows of the node's input, or all of it if there are none.
template <class Read>
void Embed(Composite& c, Wire positions, const Read& read) {
  const Wire ids = c.input(0);
  Wire sum = read(2, ids) + read(3, positions ? positions : c.Iota(c.Sizes(ids, 1)));
  if (c.input(1) && c.input(4)) sum = sum + read(4, c.input(1));
  c.Return(c.Op("LayerNormalization", {sum, read(5, Wire()), read(6, Wire())},
                {{"epsilon", c.attributes().Float("epsilon")}}));
  if (const Wire mask = c.input(7)) {
    const Wire ones = c.Cast(c.Op("Equal", {mask, c.Like(1, mask)}), kInt32);
    c.Return(c.Op("ReduceSum", {ones, c.Ints({1})}, {{"keepdims", 0}}), 1);
  } else {
    c.Return(c.Op("Expand", {c.Like(0, ids), c.Sizes(ids, 0, 1)}), 1);
  }
  c.Return(sum, 2);
}

Wire RowsOf(Composite& c, size_t index, Wire rows) {
  return rows ? c.Op("Gather", {c.input(index), rows}) : c.input(index);
}

}  // namespace

// The result has the type of the scale, which may differ from that of the data.
void ExpandEarlyLayerNorm(Composite& c) {
  const ElementType data = c.input(0).type();
  const ElementType result = c.input(1).type();
  const ElementType type = data == result                           ? data
                           : data == kFloat64 || result == kFloat64 ? kFloat64
                                                                    : kFloat32;
  const auto input = [&](size_t index) { return c.Cast(c.input(index), type); };
  c.Return(c.Cast(Normalize(c, input(0), input(1), input(2)), result));
}

void ExpandSimplifiedLayerNorm(Composite& c) {
  const Wire x = c.input(0);
  c.Return(c.Op("RMSNormalization", {x, c.input(1)}, {"axis", "epsilon"}));
  if (!c.wants(1)) return;
  const Attributes attributes = c.attributes();
  c.Return(InverseRootMeanSquare(c, x, attributes.Int("axis"), attributes.Float("epsilon")), 1);
}

// The bias comes first, which lets the product before it add both.
void ExpandSkipLayerNorm(Composite& c) {
  const Wire sum = c.input(0) + c.input(4) + c.input(1);
  c.Return(Normalize(c, sum, c.input(2), c.input(3)));
  c.Return(sum, 3);
}

void ExpandSkipRmsNorm(Composite& c) {
  const Wire sum = c.input(0) + c.input(3) + c.input(1);
  const float epsilon = c.attributes().Float("epsilon");
  c.Return(c.Op("RMSNormalization", {sum, c.input(2)}, {{"epsilon", epsilon}}));
  c.Return(sum, 3);
  if (!c.wants(1) && !c.wants(2)) return;
  const Wire factor = InverseRootMeanSquare(c, sum, -1, epsilon);
  c.Return(c.Op("Expand", {c.Like(0, factor), c.Sizes(factor, 0)}), 1);
  c.Return(factor, 2);
}

// Each run of as many elements as the scale has is normalized by itself.
void ExpandGatedRmsNorm(Composite& c) {
  const auto input = [&](size_t index) { return c.Cast(c.input(index), kFloat32); };
  const Wire x = input(0);
  const Wire groups = c.Op("Reshape", {x, c.Concat({c.Ints({-1}), c.Sizes(c.input(1), 0)})});
  const Wire normal =
      c.Op("Reshape", {c.Op("RMSNormalization", {groups, input(1)}, {"epsilon"}), c.Sizes(x, 0)},
           {{"allowzero", 1}});
  const bool is_sigmoid = c.attributes().Choose("activation", {"silu", "swish", "sigmoid"}) == 2;
  c.Return(c.Cast(normal * c.Op(is_sigmoid ? "Sigmoid" : "Swish", {input(2)}), c.input(0).type()));
}

void ExpandEmbedLayerNorm(Composite& c) {
  Embed(c, c.input(8), [&](size_t index, Wire rows) { return RowsOf(c, index, rows); });
}

// The five tables have their scales from input 8 on, and their zero points from input 13 on.
void ExpandQuantizedEmbedLayerNorm(Composite& c) {
  Embed(c, Wire(), [&](size_t index, Wire rows) {
    return c.Op("DequantizeLinear",
                {RowsOf(c, index, rows), c.input(index + 6), c.input(index + 11)});
  });
}

}  // namespace tenon::core
