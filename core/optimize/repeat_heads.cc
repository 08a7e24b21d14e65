// Exporters repeat each head of keys and values by Unsqueeze, Expand and Reshape, with computed
// shapes. One Gather does that with a constant, and attention can then do without it.

#include <array>
#include <utility>

#include "core/ops/infer.h"
#include "core/ops/rule.h"
#include "core/optimize/rewrites.h"

namespace tenon::core {
namespace {

// The Gather that has the elements of this Reshape's input in the given shape, if there is one.
std::optional<Node> AsGather(Model& model, const Node& reshape, Shape wanted) {
  constexpr int64_t kMostHeads = 1 << 12;
  const Node* expand = MadeBy(reshape.input(0), "Expand");
  const Node* unsqueeze = expand != nullptr ? MadeBy(expand->input(0), "Unsqueeze") : nullptr;
  if (unsqueeze == nullptr || unsqueeze->input(0)->tensor.rank() != 4 ||
      expand->output()->tensor.rank() != 5) {
    return {};
  }
  const Shape x = unsqueeze->input(0)->shape();
  const int64_t group = expand->output()->shape()[2];
  if (!IsKnown(x[1]) || !IsKnown(group) || x[1] > kMostHeads || group > kMostHeads ||
      !SameShape(unsqueeze->output()->shape(), Dims{x[0], x[1], 1, x[2], x[3]}) ||
      !SameShape(expand->output()->shape(), Dims{x[0], x[1], group, x[2], x[3]}) ||
      !SameShape(wanted, Dims{x[0], x[1] * group, x[2], x[3]})) {
    return {};
  }
  const Tensor heads = Tensor::Allocate(kInt64, wanted.subspan(1, 1));
  for (int64_t i = 0; i < heads.count(); ++i) heads.As<int64_t>()[i] = i / group;
  Node gather = {.name = reshape.name,
                 .op = "Gather",
                 .opset = 13,
                 .inputs = {unsqueeze->input(0), model.NewConstant("heads", heads)}};
  gather.attribute_list.SetInt("axis", 1);
  return WithRule(std::move(gather));
}

constexpr std::array<int64_t, 4> kSwap = {0, 1, 3, 2};

// The same for the transposed result, as PyTorch transposes the keys with their batch and heads
// folded into one axis.
std::optional<Node> AsFoldedGather(Model& model, const Node& unfold, Shape wanted) {
  const Node* transpose = MadeBy(unfold.input(0), "Transpose");
  const Node* fold = transpose != nullptr ? MadeBy(transpose->input(0), "Reshape") : nullptr;
  const Dims shape = Permute(wanted, kSwap);
  if (fold == nullptr || !SameShape(Permutation(*transpose).value_or(Dims()), Dims{0, 2, 1}) ||
      !SameShape(Shape(WantedShape(*fold)).last(2), Shape(shape).last(2))) {
    return {};
  }
  return AsGather(model, *fold, shape);
}

}  // namespace

// Reshape's rule gives up on a size that moves to another axis, which the next layers must know.
// Here a length of zero fails the model as written, unless the batch is empty too.
void KeepSizesOfRepeatedHeads(Model& model, Node& node) {
  if (!node.Is("Reshape") || node.output()->tensor.rank() != 4) return;
  const Dims wanted = WantedShape(node);
  if (AsGather(model, node, wanted) || AsFoldedGather(model, node, wanted)) {
    node.output()->tensor.SetShape(wanted);
  }
}

void GatherRepeatedHeads(Model& model, Node& node) {
  if (!node.Is("Reshape") || node.output()->tensor.rank() != 4) return;
  const Shape wanted = node.output()->shape();
  if (std::optional<Node> gather = AsGather(model, node, wanted)) {
    gather->outputs = node.outputs;
    node = *std::move(gather);
    return;
  }
  std::optional<Node> gather = AsFoldedGather(model, node, wanted);
  if (!gather || node.input(0)->readers != 1) return;
  Node& transpose = *node.input(0)->producer;
  const Value& folded = *transpose.input(0);
  gather->outputs = {model.NewValue(folded.name, Tensor(folded.type(), Permute(wanted, kSwap)))};
  Node turn = transpose;
  turn.inputs = gather->outputs;
  turn.outputs = node.outputs;
  turn.attribute_list.SetInts("perm", kSwap);
  transpose = *std::move(gather);
  node = std::move(turn);
}

}  // namespace tenon::core
