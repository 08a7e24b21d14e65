// tenon.FusedAttention: two products that read and write their transposes in place, with the scale
// and the mask as post-ops of the first.

#include <utility>

#include "providers/dnnl/kernels.h"
#include "providers/dnnl/plan/pointwise.h"
#include "providers/dnnl/primitives/products.h"
#include "providers/dnnl/primitives/softmax.h"

namespace tenon::onednn {

Result TranslateAttention(Node& node) {
  Builder& builder = node.builder();
  const auto order = [&](std::string_view name) {
    return ResolvePermutation(node.attributes().Ints(name), 4);
  };
  const auto operand = [&](size_t index, std::string_view permutation) {
    Tensor tensor = node.Input(index);
    tensor.layout = Transposed(tensor.layout, order(permutation));
    return tensor;
  };
  const Tensor queries = operand(0, "q_perm");
  const Tensor keys = operand(1, "k_perm");
  const Tensor values = operand(2, "v_perm");
  const Shape shape = node.output(0).shape();
  if (values.count() == 0) return builder.Fill(shape, values.type(), 0);

  Result scores = Apply(builder, Multiply(builder, queries, keys),
                        {algorithm::eltwise_linear, node.attributes().Float("scale", 1)});
  if (node.input(3)) {
    scores = Apply(builder, std::move(scores),
                   {.kind = algorithm::binary_add, .operand = node.Input(3)});
  }
  const Tensor weights =
      builder.Finish(Softmax(algorithm::softmax_accurate, builder.Finish(std::move(scores)), 3));

  const Dims forward = order("y_perm");
  Dims back = forward;
  for (size_t axis = 0; axis < forward.size(); ++axis) {
    back[forward[axis]] = static_cast<int64_t>(axis);
  }
  auto product = std::get<Operation>(Multiply(builder, weights, values));
  product.preferred = Transposed(Plain(shape, values.type()), back);
  Tensor result = builder.Finish(std::move(product));
  result.layout = Transposed(result.layout, forward);
  return result;
}

void CheckAttention(PrepareContext& context) {
  if (context.attributes().Int("group", 1) != 1 || context.attributes().Flag("nan_to_zero")) {
    Decline("grouped heads and nan_to_zero run as separate nodes");
  }
  CheckOperands(context);
}

}  // namespace tenon::onednn
