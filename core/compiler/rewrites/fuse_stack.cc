// Recognizes a Concat of Unsqueezes along the Concat's own axis, which is how exporters write a
// stack.

#include <algorithm>
#include <utility>
#include <vector>

#include "core/compiler/rewrites/match.h"

namespace tenon::core {
namespace {

// Shape arithmetic should stay as it is. Shapes and scales are vectors, and pads are sometimes
// built as a short list of pairs.
bool MayBeShapeArithmetic(const Tensor& result) {
  return result.rank() <= 1 || (result.type() == kInt64 && result.rank() == 2 &&
                                result.has_size() && result.count() <= int64_t{2} * TENON_MAX_RANK);
}

bool AddsOnlyAxis(const Node& unsqueeze, size_t axis, size_t rank) {
  if (unsqueeze.input(1) != nullptr && !unsqueeze.input(1)->is_constant()) return false;
  const Dims axes = unsqueeze.Bind().view().Ints("axes", 1);
  return axes.size() == 1 && ResolveAxis(axes[0], rank) == axis;
}

}  // namespace

Proposal FuseStack(const Match& match) {
  const Node& concat = match.root();
  if (MayBeShapeArithmetic(concat.output()->tensor)) return std::nullopt;
  const size_t rank = concat.output()->tensor.rank();
  const size_t axis = ResolveAxis(concat.attributes().Int("axis"), rank);
  Node stack("tenon.Stack", 1);
  stack.attribute_list.SetInt("axis", static_cast<int64_t>(axis));
  std::vector<const Node*> unsqueezes;
  for (const Value* input : concat.inputs) {
    const Node* unsqueeze = match.Source(input, "Unsqueeze");
    if (unsqueeze == nullptr || !AddsOnlyAxis(*unsqueeze, axis, rank)) return std::nullopt;
    stack.inputs.push_back(unsqueeze->input(0));
    unsqueezes.push_back(unsqueeze);
  }
  // The Concat may have the same input several times.
  std::ranges::sort(unsqueezes, {}, &Node::position);
  unsqueezes.erase(std::ranges::unique(unsqueezes).begin(), unsqueezes.end());
  return match.Fuse(std::move(stack), std::move(unsqueezes));
}

}  // namespace tenon::core
