// tenon.FusedAttention: Y = Softmax(scale * Q K + mask) V, with exactly the broadcasting of the
// MatMul, Add and Softmax nodes that it replaces. Q, K, V and Y have four axes, and each is
// transposed by its attribute: q_perm, k_perm, v_perm or y_perm. Each head of K and V then stands
// `group` times in a row.

#include "core/schema/shape_rule.h"

namespace tenon::core {

void FusedAttentionShape(ShapeContext& context) {
  const auto transposed = [&](Shape shape, std::string_view attribute) {
    Require(shape.size() == 4, "expected four axes, but found shape ", shape);
    return Permute(shape, ResolvePermutation(context.attributes().Ints(attribute), 4));
  };
  const auto product = [](Shape a, Shape b) {
    Require(a.size() == 4 && MayEqual(a[3], b[2]), "cannot multiply ", a, " by ", b);
    Dims result = Broadcast(BatchAxes(a), BatchAxes(b));
    result.append(Dims{a[2], b[3]});
    return result;
  };
  const int64_t group = context.attributes().Int("group");
  Require(group >= 1, "group is ", group);
  const auto repeated = [&](size_t index, std::string_view attribute) {
    Dims shape = transposed(context.shape(index), attribute);
    shape[1] = Product(Dims{shape[1], group});
    return shape;
  };
  Dims scores = product(transposed(context.shape(0), "q_perm"), repeated(1, "k_perm"));
  if (context.input(3)) scores = Broadcast(scores, context.shape(3));
  context.SetShape(0, transposed(product(scores, repeated(2, "v_perm")), "y_perm"));
}

}  // namespace tenon::core
