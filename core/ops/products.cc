// Shape rules of matrix products.

#include "core/ops/rule.h"

namespace tenon::core {
namespace {

void RequireSameDepth(const RuleContext& context, int64_t of_a, int64_t of_b) {
  Require(MayEqual(of_a, of_b), "cannot multiply ", context.shape(0), " by ", context.shape(1),
          ": the inner sizes are ", of_a, " and ", of_b);
}

}  // namespace

void MatMulShape(RuleContext& context) {
  const Shape a = context.shape(0);
  const Shape b = context.shape(1);
  Require(!a.empty() && !b.empty(), "cannot multiply ", a, " by ", b, ": an operand is a scalar");
  RequireSameDepth(context, a.back(), b[b.size() > 1 ? b.size() - 2 : 0]);
  Dims output = Broadcast(BatchAxes(a), BatchAxes(b));
  if (a.size() > 1) output.push_back(a[a.size() - 2]);
  if (b.size() > 1) output.push_back(b.back());
  context.SetShape(0, output);
}

void GemmShape(RuleContext& context) {
  const Shape a = context.shape(0);
  const Shape b = context.shape(1);
  Require(a.size() == 2 && b.size() == 2, "expected two matrices, but found ", a, " and ", b);
  const size_t a_depth = context.attributes().Flag("transA") ? 0 : 1;
  const size_t b_depth = context.attributes().Flag("transB") ? 1 : 0;
  RequireSameDepth(context, a[a_depth], b[b_depth]);
  const Dims output = {a[1 - a_depth], b[1 - b_depth]};
  if (context.input(2)) RequireBroadcastsTo("C", context.shape(2), output);
  context.SetShape(0, output);
}

void LinearShape(RuleContext& context) {
  Dims output = context.shape(0);
  const Shape b = context.shape(1);
  Require(!output.empty() && b.size() == 2, "cannot multiply ", output, " by ", b);
  const size_t b_depth = context.attributes().Flag("transB") ? 1 : 0;
  RequireSameDepth(context, output.back(), b[b_depth]);
  output.back() = b[1 - b_depth];
  Require(!context.input(2) || MayEqual(Product(context.shape(2)), output.back()),
          "expected one bias for each of ", output.back(), " columns");
  context.SetShape(0, context.input(3) ? Broadcast(output, context.shape(3)) : output);
}

}  // namespace tenon::core
