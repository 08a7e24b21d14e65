// Shape rules of operators that select elements by position.

#include "core/schema/shape_rule.h"

namespace tenon::core {

void GatherShape(ShapeContext& context) {
  const Shape data = context.shape(0);
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), data.size());
  Dims output = data.first(axis);
  output.append(context.shape(1));
  output.append(data.subspan(axis + 1));
  context.SetShape(0, output);
}

// A table whose elements are packed into words or blocks has its shape in an attribute.
void EncodedGatherShape(ShapeContext& context) {
  const Attributes attributes = context.attributes();
  const Shape table = attributes.Find("shape") ? attributes.Ints("shape") : context.shape(0);
  Require(!table.empty(), "the table is a scalar");
  Dims output = context.shape(1);
  output.append(table.subspan(1));
  context.SetShape(0, output);
}

// The weights are those of a lowered MatMul, with a column for each token.
void TiedEmbeddingShape(ShapeContext& context) {
  RequireRank(context, 1, 2);
  Dims output = context.shape(0);
  output.push_back(context.shape(1)[context.attributes().Flag("transB") ? 1 : 0]);
  context.SetShape(0, output);
}

void GatherElementsShape(ShapeContext& context) {
  RequireIndicesFit(context);
  context.SetShape(0, context.shape(1));
}

void SliceShape(ShapeContext& context) {
  Dims output = context.shape(0);
  if (!context.Known(3)) return context.SetRank(0, output.size());
  if (context.Known(1) && context.Known(2) && context.Known(4)) {
    return context.SetShape(0, Slices(context).counts);
  }
  const AxisSet axes = ResolveAxes(context.Ints("axes", 3), output.size());
  for (size_t axis = 0; axis < output.size(); ++axis) {
    if (axes.none() || axes[axis]) output[axis] = kUnknown;
  }
  context.SetShape(0, output);
}

void TriluShape(ShapeContext& context) {
  Require(context.input(0).rank() >= 2, "expected matrices, but found shape ", context.shape(0));
  RequireOneValue(context, 1);
  context.SetShape(0, context.shape(0));
}

void NonZeroShape(ShapeContext& context) {
  context.SetShape(0, Dims{std::ssize(context.shape(0)), kUnknown});
}

void TopKShape(ShapeContext& context) {
  Dims output = context.shape(0);
  int64_t& size = output[ResolveAxis(context.attributes().Int("axis"), output.size())];
  const int64_t k = context.input(1) ? IntOperand(context, 1) : context.attributes().Int("k");
  Require(!IsKnown(k) || !IsKnown(size) || k <= size, "k is ", k, ", but the axis has only ", size);
  size = k;
  context.SetShape(0, output);
  context.SetShape(1, output);
}

void UniqueShape(ShapeContext& context) {
  Dims output = {kUnknown};
  if (context.attributes().Find("axis")) {
    output = context.shape(0);
    output[ResolveAxis(context.attributes().Int("axis"), output.size())] = kUnknown;
  }
  context.SetShape(0, output);
  for (const size_t index : {1, 2, 3}) context.SetRank(index, 1);
}

}  // namespace tenon::core
