// Turns a chain that only reorders axes into one Transpose.

#include <utility>

#include "core/ops/infer.h"
#include "core/ops/rule.h"
#include "core/optimize/rewrites.h"

namespace tenon::core {
namespace {

void RecognizeFoldedTranspose(Node& unfold) {
  const Node* fold = FoldBefore(unfold);
  if (fold == nullptr) return;
  Value* source = fold->input(0);
  const Dims folded = WantedShape(*fold);
  const size_t rank = source->tensor.rank();
  if (rank < 3 || !SameShape(source->shape().last(2), Shape(folded).last(2))) return;
  Dims order = FirstAxes(rank);
  std::swap(order[rank - 2], order[rank - 1]);
  const Dims shape = Permute(source->shape(), order);
  if (!SameShape(shape, WantedShape(unfold)) || !UnfoldsAsWanted(unfold, shape)) return;
  unfold.output()->tensor.SetShape(shape);
  Node merged = *unfold.input(0)->producer;
  merged.inputs[0] = source;
  merged.outputs = unfold.outputs;
  merged.attribute_list.SetInts("perm", order);
  unfold = std::move(merged);
}

}  // namespace

void MergeTransposes(Model& /*model*/, Node& node) {
  if (node.Is("Reshape")) RecognizeFoldedTranspose(node);
  if (!node.Is("Transpose")) return;
  const Node* earlier = MadeBy(node.input(0), "Transpose");
  if (earlier == nullptr || earlier->provider != node.provider) return;
  const std::optional<Dims> first = Permutation(*earlier);
  const std::optional<Dims> second = Permutation(node);
  if (!first || !second) return;
  node.inputs = earlier->inputs;
  node.attribute_list.SetInts("perm", Permute(*first, *second));
}

}  // namespace tenon::core
