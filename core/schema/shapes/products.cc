// Shape rules of operators on matrices.

#include "core/schema/shapes/products.h"

namespace tenon::core {
namespace {

void RequireSameDepth(const ShapeContext& context, int64_t of_a, int64_t of_b, size_t b = 1) {
  Require(MayEqual(of_a, of_b), "cannot multiply ", context.shape(0), " by ", context.shape(b),
          ": the inner sizes are ", of_a, " and ", of_b);
}

// Sets the shape of a lowered product, given its shape before the residual is added.
void SetLinearShape(ShapeContext& context, Shape product) {
  Require(!context.input(2) || MayEqual(Product(context.shape(2)), product.back()),
          "expected one bias for each of ", product.back(), " columns");
  context.SetShape(0, context.input(3) ? Broadcast(product, context.shape(3)) : Dims(product));
}

}  // namespace

Dims MatMulResult(const ShapeContext& context, size_t right) {
  const Shape a = context.shape(0);
  const Shape b = context.shape(right);
  Require(!a.empty() && !b.empty(), "cannot multiply ", a, " by ", b, ": an operand is a scalar");
  RequireSameDepth(context, a.back(), b[b.size() > 1 ? b.size() - 2 : 0], right);
  Dims output = Broadcast(BatchAxes(a), BatchAxes(b));
  if (a.size() > 1) output.push_back(a[a.size() - 2]);
  if (b.size() > 1) output.push_back(b.back());
  return output;
}

Dims GemmResult(const ShapeContext& context, size_t right, size_t addend) {
  const Shape a = context.shape(0);
  const Shape b = context.shape(right);
  Require(a.size() == 2 && b.size() == 2, "expected two matrices, but found ", a, " and ", b);
  const size_t a_depth = context.attributes().Flag("transA") ? 0 : 1;
  const size_t b_depth = context.attributes().Flag("transB") ? 1 : 0;
  RequireSameDepth(context, a[a_depth], b[b_depth], right);
  const Dims output = {a[1 - a_depth], b[1 - b_depth]};
  if (context.input(addend)) RequireBroadcastsTo("C", context.shape(addend), output);
  return output;
}

void MatMulShape(ShapeContext& context) { context.SetShape(0, MatMulResult(context, 1)); }

void TransposedMatMulShape(ShapeContext& context) {
  const Shape a = context.shape(0);
  const Shape b = context.shape(1);
  Require(!a.empty() && b.size() >= 2, "cannot multiply ", a, " by the transpose of ", b);
  RequireSameDepth(context, a.back(), b.back());
  Dims output = Broadcast(BatchAxes(a), BatchAxes(b));
  if (a.size() > 1) output.push_back(a[a.size() - 2]);
  output.push_back(b[b.size() - 2]);
  context.SetShape(0, output);
}

void GemmShape(ShapeContext& context) { context.SetShape(0, GemmResult(context, 1, 2)); }

void GroupedMatMulShape(ShapeContext& context) {
  RequireRank(context, 0, 2);
  RequireRank(context, 1, 3);
  const Shape a = context.shape(0);
  const Shape b = context.shape(1);
  const size_t b_depth = context.attributes().Flag("transB") ? 2 : 1;
  RequireSameDepth(context, a[1], b[b_depth]);
  RequireShape(context, 2, Dims{a[0], kUnknown});
  RequireShape(context, 3, Dims{b[0], b[3 - b_depth]});
  context.SetShape(0, Dims{a[0], context.shape(2)[1], b[3 - b_depth]});
}

void QLinearMatMulShape(ShapeContext& context) { context.SetShape(0, MatMulResult(context, 3)); }

void DetShape(ShapeContext& context) {
  const Shape x = context.shape(0);
  Require(x.size() >= 2 && MayEqual(x[x.size() - 2], x.back()),
          "expected square matrices, but found shape ", x);
  context.SetShape(0, BatchAxes(x));
}

void LinearShape(ShapeContext& context) {
  Dims output = context.shape(0);
  const Shape b = context.shape(1);
  Require(!output.empty() && b.size() == 2, "cannot multiply ", output, " by ", b);
  const size_t b_depth = context.attributes().Flag("transB") ? 1 : 0;
  RequireSameDepth(context, output.back(), b[b_depth]);
  output.back() = b[1 - b_depth];
  SetLinearShape(context, output);
}

void EncodedLinearShape(ShapeContext& context) {
  Dims output = context.shape(0);
  const Dims b = {context.attributes().Int("K"), context.attributes().Int("N")};
  Require(!output.empty() && MayEqual(output.back(), b[0]), "cannot multiply ", output, " by ", b);
  output.back() = b[1];
  SetLinearShape(context, output);
}

}  // namespace tenon::core
