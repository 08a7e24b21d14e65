// Recognizes rotary embedding, x * cos + Concat(-second half, first half) * sin, together with the
// Transpose before it.

#include <algorithm>
#include <utility>
#include <vector>

#include "core/compiler/rewrites/match.h"

namespace tenon::core {
namespace {

constexpr size_t kRotatedRank = 4;

// Whether a Slice takes exactly the first (0) or the second (1) half of the last axis.
bool TakesHalf(const Node& slice, int64_t which) {
  const auto is_fixed = [](const Value* input) { return input == nullptr || input->is_constant(); };
  Dims half = slice.input(0)->shape();
  half.back() /= 2;
  if (!std::all_of(slice.inputs.begin() + 1, slice.inputs.end(), is_fixed) ||
      !SameShape(slice.output()->shape(), half)) {
    return false;
  }
  const Slices slices(slice.Bind().view());
  return SameShape(slices.starts, Dims{0, 0, 0, which * half.back()}) &&
         SameShape(slices.steps, Dims::Filled(kRotatedRank, 1));
}

}  // namespace

Proposal FuseRotation(const Match& match) {
  const Value* x = match["x"];
  const Value* result = match.root().output();
  if (x->type() != kFloat32 || x->tensor.rank() != kRotatedRank ||
      result->tensor.rank() != kRotatedRank) {
    return std::nullopt;
  }
  Node rotate("tenon.Rotate", 1, {match["x"], match["cosines"], match["sines"]});
  const int64_t size = result->shape().back();
  const auto has_whole_rows = [&](const Value* input) {
    return input->tensor.rank() > 0 && input->shape().back() == size;
  };
  if (!IsKnown(size) || size % 2 != 0 || !std::ranges::all_of(rotate.inputs, has_whole_rows) ||
      match.node("turned").inputs.size() != 2 || !SameShape(match["turned"]->shape(), x->shape()) ||
      !TakesHalf(match.node("first"), 0) || !TakesHalf(match.node("second"), 1)) {
    return std::nullopt;
  }
  std::vector<const Node*> absorbed = match.inner_nodes();
  // The formula reads x three times. If nothing else does, the kernel can transpose as it reads.
  const Node* transpose = x->uses.size() == 3 ? match.Source(x, "Transpose") : nullptr;
  const Dims order = transpose != nullptr ? Permutation(*transpose).value_or(Dims{0}) : Dims{0};
  if (order.back() == kRotatedRank - 1) {
    absorbed.push_back(transpose);
    rotate.inputs[0] = transpose->input(0);
    rotate.attribute_list.SetInts("perm", order);
  }
  return match.Fuse(std::move(rotate), std::move(absorbed));
}

}  // namespace tenon::core
