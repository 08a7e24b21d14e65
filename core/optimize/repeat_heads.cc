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
  if (fold == nullptr || !UnfoldsAsWanted(unfold, wanted) ||
      !SameShape(Shape(WantedShape(*fold)).last(2), Shape(shape).last(2))) {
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

// With a free length L, a Reshape of [0, heads, group, L, size] makes the length `group` where L is
// zero. This turns the Expand before it into a view of `x` that does the same, and returns the
// view.
Value* WithReshapedLength(Model& model, const Node& reshape, Value* x) {
  Dims shape = reshape.output()->shape();
  if (shape[2] == x->shape()[2] && shape[3] == x->shape()[3]) return x;
  if (reshape.input(0)->readers != 1 || shape[3] <= 0) return nullptr;
  Node& expand = *reshape.input(0)->producer;
  shape[1] = x->shape()[1];
  Node view = {.name = expand.name,
               .op = "Reshape",
               .opset = reshape.opset,
               .inputs = {x, model.NewConstant("sizes", Tensor::Ints(Dims{0, 0, 0, 0}))},
               .outputs = {model.NewValue(x->name, Tensor(x->type(), shape))}};
  view.attribute_list.SetInts("instead_of_zero", Dims{0, 0, expand.output()->shape()[2], 0});
  expand = WithRule(std::move(view));
  return expand.output();
}

// Exporters cut the mask to the length of the repeated keys. If `node` computes that length, it
// now measures the keys before their Gather, so that attention alone reads the repeated ones.
void MeasureLengthBeforeGather(Node& node) {
  const Value* length = node.output();
  if (!node.has_one_output() || length->type() != kInt64 || length->tensor.data() == nullptr ||
      !SameShape(length->shape(), Dims{1})) {
    return;
  }
  const Node* measure = &node;
  while (measure != nullptr && !measure->Is("Shape")) {
    const Value* source = measure->input(0);
    const bool is_sizes = source != nullptr && source->tensor.data() != nullptr;
    measure = is_sizes ? source->local_producer() : nullptr;
  }
  const Node* gather = measure != nullptr ? MadeBy(measure->input(0), "Gather") : nullptr;
  const int64_t symbol = length->tensor.As<const int64_t>()[0];
  if (gather == nullptr || gather->input(0)->tensor.rank() != 4 || symbol == kUnknown ||
      gather->input(0)->shape()[2] != symbol) {
    return;
  }
  Node earlier = *measure;
  earlier.inputs = {gather->input(0)};
  earlier.outputs = {node.output()};
  earlier.attribute_list.SetInt("start", 2);
  earlier.attribute_list.SetInt("end", 3);
  node = std::move(earlier);
}

}  // namespace

// Reshape's rule gives up on a size that moves to another axis, since it may be zero. These
// patterns keep it wherever a zero would fail the model as it is written.
void KeepSizesOfRepeatedHeads(Model& /*model*/, Node& node) {
  if (!node.Is("Reshape") || node.output()->tensor.rank() != 4) return;
  const Dims wanted = WantedShape(node);
  if ((HasOneFreeSize(wanted) && Repeated(node, wanted) != nullptr) ||
      RepeatedAndTransposed(node, wanted) != nullptr) {
    node.output()->tensor.SetShape(wanted);
  }
}

void GatherRepeatedHeads(Model& model, Node& node) {
  MeasureLengthBeforeGather(node);
  if (!node.Is("Reshape") || node.output()->tensor.rank() != 4) return;
  const Dims wanted = WantedShape(node);
  if (Value* x = Repeated(node, wanted)) {
    x = WithReshapedLength(model, node, x);
    if (x != nullptr) node = Gather(model, node, x, node.output());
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
