// Exporters repeat each head of keys and values by Unsqueeze, Expand and Reshape, with computed
// shapes. One Gather does that with a constant, and attention can then do without it.

#include <array>
#include <utility>

#include "core/ops/infer.h"
#include "core/ops/rule.h"
#include "core/optimize/rewrites.h"

namespace tenon::core {
namespace {

// Swaps the last two axes.
constexpr std::array<int64_t, 4> kSwap = {0, 1, 3, 2};

// The value whose heads, repeated, are this Reshape's input in the given shape, if there is one.
Value* Repeated(const Node& reshape, Shape wanted) {
  constexpr int64_t kMostHeads = 1 << 12;
  const Node* expand = MadeBy(reshape.input(0), "Expand");
  const Node* unsqueeze = expand != nullptr ? MadeBy(expand->input(0), "Unsqueeze") : nullptr;
  if (unsqueeze == nullptr || unsqueeze->input(0)->tensor.rank() != 4 ||
      expand->output()->tensor.rank() != 5) {
    return nullptr;
  }
  const Shape x = unsqueeze->input(0)->shape();
  const int64_t group = expand->output()->shape()[2];
  if (!IsKnown(x[1]) || !IsKnown(group) || x[1] > kMostHeads || group > kMostHeads ||
      !SameShape(unsqueeze->output()->shape(), Dims{x[0], x[1], 1, x[2], x[3]}) ||
      !SameShape(expand->output()->shape(), Dims{x[0], x[1], group, x[2], x[3]}) ||
      !SameShape(wanted, Dims{x[0], x[1] * group, x[2], x[3]})) {
    return nullptr;
  }
  return unsqueeze->input(0);
}

// The same for keys, which are transposed while their batch and heads are folded into one axis.
Value* RepeatedAndTransposed(const Node& unfold, Shape wanted) {
  const Node* fold = FoldBefore(unfold);
  const Dims shape = Permute(wanted, kSwap);
  if (fold == nullptr || !SameShape(Shape(WantedShape(*fold)).last(2), Shape(shape).last(2))) {
    return nullptr;
  }
  return Repeated(*fold, shape);
}

// A Gather that stands for `reshape`, and repeats the heads of `x` to fill `output`.
Node Gather(Model& model, const Node& reshape, Value* x, Value* output) {
  const Tensor heads = Tensor::Allocate(kInt64, output->shape().subspan(1, 1));
  for (int64_t i = 0; i < heads.count(); ++i) {
    heads.As<int64_t>()[i] = i / (heads.count() / x->shape()[1]);
  }
  Node gather = {.name = reshape.name,
                 .op = "Gather",
                 .opset = 13,
                 .inputs = {x, model.NewConstant("heads", heads)},
                 .outputs = {output}};
  gather.attribute_list.SetInt("axis", 1);
  return WithRule(std::move(gather));
}

}  // namespace

// Reshape's rule gives up on a size that moves to another axis, which the next layers must know.
// Here a length of zero fails the model as written, unless the batch is empty too.
void KeepSizesOfRepeatedHeads(Model& /*model*/, Node& node) {
  if (!node.Is("Reshape") || node.output()->tensor.rank() != 4) return;
  const Dims wanted = WantedShape(node);
  if (Repeated(node, wanted) != nullptr || RepeatedAndTransposed(node, wanted) != nullptr) {
    node.output()->tensor.SetShape(wanted);
  }
}

void GatherRepeatedHeads(Model& model, Node& node) {
  if (!node.Is("Reshape") || node.output()->tensor.rank() != 4) return;
  const Shape wanted = node.output()->shape();
  if (Value* x = Repeated(node, wanted)) {
    node = Gather(model, node, x, node.output());
    return;
  }
  Value* keys = RepeatedAndTransposed(node, wanted);
  if (keys == nullptr || node.input(0)->readers != 1) return;
  Node& transpose = *node.input(0)->producer;
  const Value& folded = *transpose.input(0);
  Value* repeated = model.NewValue(folded.name, Tensor(folded.type(), Permute(wanted, kSwap)));
  Node turn = transpose;
  turn.inputs = {repeated};
  turn.outputs = node.outputs;
  turn.attribute_list.SetInts("perm", kSwap);
  transpose = Gather(model, *folded.producer, keys, repeated);
  node = std::move(turn);
}

}  // namespace tenon::core
