// tenon.FusedAttention, which replaces a spelled-out attention and the Transposes around it. The
// operands are read through strides, so no data is transposed.

#include <utility>

#include "providers/cpu/attention/scaled_dot_product.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

Dims Inverse(Shape order) {
  Dims inverse = order;
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

void FusedAttention(const KernelContext& context) {
  const auto order = [&](std::string_view attribute) {
    return ResolvePermutation(context.attributes().Ints(attribute), 4);
  };
  const auto heads = [](TensorView tensor, Shape axes) { return Heads<float>::Of(tensor, axes); };
  Require(order("q_perm").back() == 3 && order("y_perm").back() == 3,
          "q_perm and y_perm must keep the last axis");
  Attention<float> attention = {
      .q = heads(context.input(0), order("q_perm")),
      .k = heads(context.input(1), Permute(order("k_perm"), Dims{0, 1, 3, 2})),
      .v = heads(context.input(2), order("v_perm")),
      .y = heads(context.output(0), Inverse(order("y_perm"))),
      .group = context.attributes().Int("group"),
      .scale = context.attributes().Float("scale")};
  attention.nan_to_zero = context.attributes().Flag("nan_to_zero");
  if (context.input(3)) attention.mask = heads(context.input(3), FirstAxes(4));
  attention.Run(context);
}

}  // namespace

Kernel MakeFusedAttention(PrepareContext& /*context*/) {
  return {.run = FusedAttention, .spare_inputs = 1U << 1 | 1U << 2};
}

}  // namespace tenon::cpu
