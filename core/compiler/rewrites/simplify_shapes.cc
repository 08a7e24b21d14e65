// Simplifies the Transposes, the Reshapes and the shape arithmetic that exporters write.

#include <algorithm>
#include <utility>

#include "core/compiler/rewrites/match.h"
#include "core/compiler/rewrites/reshapes.h"

namespace tenon::core {

Proposal MergeTransposes(const Match& match) {
  const std::optional<Dims> first = Permutation(match.node("first"));
  const std::optional<Dims> second = Permutation(match.root());
  if (!first || !second || match.node("first").provider != match.root().provider) {
    return std::nullopt;
  }
  Node merged = match.root();
  merged.inputs = {match["x"]};
  merged.attribute_list.SetInts("perm", Permute(*first, *second));
  return Patch::Of(std::move(merged));
}

// Replaces PyTorch's three steps for swapping the last two axes by one Transpose.
Proposal RecognizeFoldedTranspose(const Match& match) {
  Value* x = match["x"];
  const size_t rank = x->tensor.rank();
  const Dims folded = WantedShape(match.node("folded"));
  if (rank < 3 || folded.size() != 3 || !SameShape(x->shape().last(2), Shape(folded).last(2))) {
    return std::nullopt;
  }
  Dims order = FirstAxes(rank);
  std::swap(order[rank - 2], order[rank - 1]);
  const Dims shape = Permute(x->shape(), order);
  if (!SameShape(shape, WantedShape(match.root())) || !UnfoldsAsWanted(match, shape)) {
    return std::nullopt;
  }
  match.root().output()->tensor.SetShape(shape);
  Node transpose = match.node("swapped");
  transpose.inputs = {x};
  transpose.outputs = match.root().outputs;
  transpose.attribute_list.SetInts("perm", order);
  return Patch::Of(std::move(transpose));
}

// If each computed size in a Reshape's target only repeats the input's size on the same axis, this
// writes it as a zero. The target [batch, length, 12, 64] thus becomes the constant [0, 0, 12, 64],
// and the nodes that computed it are no longer needed.
Proposal MakeReshapeTargetConstant(const Match& match) {
  const Value& computed = *match["target"];
  if (computed.is_constant() || computed.tensor.data() == nullptr) return std::nullopt;
  const Shape input = match["x"]->shape();
  Dims target = Shape(computed.tensor.As<const int64_t>());
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (target[axis] == 0 && match.root().attributes().Flag("allowzero")) return std::nullopt;
    if (IsKnown(target[axis])) continue;
    if (axis >= input.size() || target[axis] != input[axis]) return std::nullopt;
    target[axis] = 0;
  }
  Node reshape = match.root();
  reshape.inputs[1] = match.model().NewConstant(computed.name, Tensor::Ints(target));
  reshape.attribute_list.Erase("allowzero");
  return Patch::Of(std::move(reshape));
}

// PyTorch compares the target of each Expand with -1. A symbol stands for the size of an axis,
// which is never -1, so the result is a constant even though the sizes are not.
Proposal CompareSizesWithMinusOne(const Match& match) {
  const Tensor& sizes = match["sizes"]->tensor;
  const Value& other = *match["other"];
  Value* result = match.root().output();
  if (sizes.type() != kInt64 || sizes.data() == nullptr || match["sizes"]->is_constant() ||
      !other.is_constant() || !other.tensor.is_aligned() || !result->tensor.has_size() ||
      result->tensor.count() != sizes.count() ||
      std::ranges::count(sizes.As<const int64_t>(), kUnknown) != 0 ||
      std::ranges::count(other.tensor.As<const int64_t>(), -1) != other.tensor.count()) {
    return std::nullopt;
  }
  const Tensor equal = Tensor::Allocate(kBool, result->shape());
  std::ranges::transform(sizes.As<const int64_t>(), equal.As<bool>().begin(),
                         [](int64_t size) { return size == -1; });
  return Patch{.constants = {{result, equal}}};
}

}  // namespace tenon::core
