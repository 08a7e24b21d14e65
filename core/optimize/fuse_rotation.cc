// Recognizes rotary embedding, x * cos + Concat(-second half, first half) * sin, and the Transpose
// before it.

#include <algorithm>
#include <utility>
#include <vector>

#include "core/ops/rule.h"
#include "core/optimize/pattern.h"
#include "core/optimize/rewrites.h"

namespace tenon::core {
namespace {

constexpr size_t kRotatedRank = 4;

struct RotationPatterns {
  Pattern x = Pattern::Any();
  Pattern cosines = Pattern::Any();
  Pattern sines = Pattern::Any();
  Pattern first = Pattern::Op("Slice", {x});
  Pattern second = Pattern::Op("Slice", {x});
  Pattern turned = Pattern::Op("Concat", {Pattern::Op("Neg", {second}), first});
  Pattern rotation = turned * sines + x * cosines;
};

bool TakesHalf(const Node& slice, int64_t which) {
  const auto is_fixed = [](const Value* input) { return input == nullptr || input->is_constant(); };
  Dims half = slice.input(0)->shape();
  half.back() /= 2;
  if (!std::all_of(slice.inputs.begin() + 1, slice.inputs.end(), is_fixed) ||
      !SameShape(slice.output()->shape(), half)) {
    return false;
  }
  const Slices slices(NodeView(BoundNode(slice).abi()));
  return SameShape(slices.starts, Dims{0, 0, 0, which * half.back()}) &&
         SameShape(slices.steps, Dims::Filled(kRotatedRank, 1));
}

}  // namespace

void FuseRotation(Model& model, Node& node) {
  if (!node.Is("Add") || node.output()->type() != kFloat32 ||
      node.output()->tensor.rank() != kRotatedRank) {
    return;
  }
  static const RotationPatterns kPatterns;
  const std::optional<Match> found = Match::Find(kPatterns.rotation, node);
  if (!found) return;
  const Match& match = *found;
  Node fused = {.domain = kTenonDomain,
                .op = "Rotate",
                .opset = 1,
                .inputs = {match[kPatterns.x], match[kPatterns.cosines], match[kPatterns.sines]}};
  const Value* x = fused.inputs[0];
  const int64_t size = node.output()->shape().back();
  const auto has_whole_rows = [&](const Value* input) {
    return input->tensor.rank() > 0 && input->shape().back() == size;
  };
  if (x->tensor.rank() != kRotatedRank || !IsKnown(size) || size % 2 != 0 ||
      !std::ranges::all_of(fused.inputs, has_whole_rows) ||
      match[kPatterns.turned]->producer->inputs.size() != 2 ||
      !SameShape(match[kPatterns.turned]->shape(), x->shape()) ||
      !TakesHalf(*match[kPatterns.first]->producer, 0) ||
      !TakesHalf(*match[kPatterns.second]->producer, 1)) {
    return;
  }
  std::vector<Node*> parts = match.nodes();
  Node* transpose = MadeBy(x, "Transpose");
  const Dims order = transpose != nullptr ? Permutation(*transpose).value_or(Dims{0}) : Dims{0};
  if (order.back() == kRotatedRank - 1 && x->readers == 3) {
    parts.insert(parts.begin(), transpose);
    fused.inputs[0] = transpose->input(0);
    fused.attribute_list.SetInts("perm", order);
  }
  Replace(model, parts, std::move(fused));
}

}  // namespace tenon::core
