// tenon.FusedAttention: Y = Softmax(scale * Q K + mask) V, with exactly the broadcasting of the
// MatMul, Add and Softmax nodes that it replaces. Q, K, V and Y have four axes, and each is
// transposed by its attribute: q_perm, k_perm, v_perm or y_perm.

#include "core/ops/rule.h"

namespace tenon::core {

void FusedAttentionShape(RuleContext& context) {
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
  Dims scores =
      product(transposed(context.shape(0), "q_perm"), transposed(context.shape(1), "k_perm"));
  if (context.input(3)) scores = Broadcast(scores, context.shape(3));
  context.SetShape(0,
                   transposed(product(scores, transposed(context.shape(2), "v_perm")), "y_perm"));
}

}  // namespace tenon::core
