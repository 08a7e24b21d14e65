// Recognizes Softmax(Q K * scale + mask) V. The formula finds the Softmax and the product with V.
// The rest varies too much for a formula: exporters put the scale on the scores, on Q, or partly on
// Q and K, before or after their Transposes. So the code walks upstream and absorbs what it finds.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/compiler/rewrites/match.h"

namespace tenon::core {
namespace {

constexpr size_t kAttentionRank = 4;

bool HasFourAxes(const Value* value) { return value->tensor.rank() == kAttentionRank; }

// Walks upstream from the Softmax, and collects the nodes and the scale that attention absorbs.
class AttentionWalk {
 public:
  // Q, K or V: a value, and the permutation of its axes that the product sees.
  struct Input {
    Value* value;
    Dims order;
  };

  explicit AttentionWalk(const Match& match) : absorbed(match.inner_nodes()), match_(match) {}

  // Absorbs the mask's Add and any scaling, and returns the MatMul of Q and K, or null.
  const Node* TakeScores(Value* logits) {
    const Node* masking = Take(logits, "Add");
    if (masking == nullptr) return Take(TakeScales(logits), "MatMul");
    const size_t taken = absorbed.size();
    for (const size_t side : {0, 1}) {
      mask = masking->input(1 - side);
      if (const Node* scores = Take(TakeScales(masking->input(side)), "MatMul")) return scores;
      absorbed.resize(taken);
      scale = 1;
    }
    return nullptr;
  }

  // If `keeps_last_axis`, a Transpose is absorbed only if it leaves the last axis in place.
  Input TakeInput(Value* value, bool may_be_scaled, bool keeps_last_axis) {
    Input input = {may_be_scaled ? TakeScales(value) : value, FirstAxes(kAttentionRank)};
    TakeTranspose(input, keeps_last_axis);
    if (may_be_scaled) input.value = TakeScales(input.value);
    return input;
  }

  // How often a Gather repeats each head of the input, or 1 if there is no such Gather.
  int64_t GroupOf(const Input& input) const {
    const Node* gather = Peek(input.value, "Gather");
    if (gather == nullptr || input.order[1] != 1 || gather->attributes().Int("axis") != 1 ||
        !HasFourAxes(gather->input(0)) || !gather->input(1)->is_constant() ||
        gather->input(1)->type() != kInt64 || !gather->input(1)->tensor.is_aligned()) {
      return 1;
    }
    const std::span<const int64_t> heads = gather->input(1)->tensor.As<const int64_t>();
    const int64_t count = gather->input(0)->shape()[1];
    if (count <= 0 || std::ssize(heads) % count != 0) return 1;
    const int64_t group = std::ssize(heads) / count;
    for (int64_t i = 0; i < std::ssize(heads); ++i) {
      if (heads[i] != i / group) return 1;
    }
    return group;
  }

  // Absorbs that Gather.
  void TakeRepetition(Input& input) {
    input.value = Take(input.value, "Gather")->input(0);
    TakeTranspose(input, /*keeps_last_axis=*/false);
  }

  std::vector<const Node*> absorbed;
  Value* mask = nullptr;
  float scale = 1;

 private:
  // The producer of a value, if it is this operator and nothing else reads the value.
  const Node* Peek(const Value* value, std::string_view op) const {
    return HasFourAxes(value) && value->uses.size() == 1 ? match_.Source(value, op) : nullptr;
  }

  const Node* Take(const Value* value, std::string_view op) {
    const Node* node = Peek(value, op);
    if (node != nullptr) absorbed.push_back(node);
    return node;
  }

  // Absorbs multiplications and divisions by constants, and returns the value before them.
  Value* TakeScales(Value* value) {
    constexpr size_t kMostAbsorbed = 32;
    const Node* node = Peek(value, "Mul");
    if (node == nullptr) node = Peek(value, "Div");
    if (node == nullptr || absorbed.size() >= kMostAbsorbed) return value;
    const size_t side = node->Is("Mul") && ScalarOperand(*node, 0) ? 0 : 1;
    const std::optional<float> factor = ScalarOperand(*node, side);
    if (!factor) return value;
    scale *= node->Is("Mul") ? *factor : 1 / *factor;
    absorbed.push_back(node);
    return TakeScales(node->input(1 - side));
  }

  void TakeTranspose(Input& input, bool keeps_last_axis) {
    const Node* transpose = Peek(input.value, "Transpose");
    const std::optional<Dims> order = transpose != nullptr ? Permutation(*transpose) : std::nullopt;
    if (!order || (keeps_last_axis && order->back() != kAttentionRank - 1)) return;
    absorbed.push_back(transpose);
    input = {transpose->input(0), Permute(*order, input.order)};
  }

  const Match& match_;
};

}  // namespace

Proposal FuseAttention(const Match& match) {
  if (!HasFourAxes(match["product"]) || !HasFourAxes(match["softmax"]) ||
      !HasFourAxes(match["weights"]) ||
      SoftmaxAxis(match.node("softmax").Bind().view()) != kAttentionRank - 1) {
    return std::nullopt;
  }
  Dims output_order = FirstAxes(kAttentionRank);
  if (match.root().output() != match["product"]) {
    // If this Transpose cannot be absorbed, the MatMul before it gets its own turn as the root.
    output_order = Permutation(match.root()).value_or(Dims{0});
    if (output_order.back() != kAttentionRank - 1 || match["product"]->uses.size() != 1) {
      return std::nullopt;
    }
  }
  AttentionWalk walk(match);
  const Node* scores = walk.TakeScores(match["logits"]);
  if (scores == nullptr) return std::nullopt;
  const auto q = walk.TakeInput(scores->input(0), /*may_be_scaled=*/true, /*keeps_last_axis=*/true);
  auto k = walk.TakeInput(scores->input(1), /*may_be_scaled=*/true, /*keeps_last_axis=*/false);
  auto v = walk.TakeInput(match["v"], /*may_be_scaled=*/false, /*keeps_last_axis=*/false);

  Node attention("tenon.FusedAttention", 1);
  AttributeList& attributes = attention.attribute_list;
  if (const int64_t group = walk.GroupOf(k); group > 1 && group == walk.GroupOf(v)) {
    walk.TakeRepetition(k);
    walk.TakeRepetition(v);
    attributes.SetInt("group", group);
  }
  attention.inputs = {q.value, k.value, v.value};
  if (!std::ranges::all_of(attention.inputs, HasFourAxes) || !std::isnormal(walk.scale)) {
    return std::nullopt;
  }
  attention.inputs.push_back(walk.mask);
  // With the formula's Where, PyTorch gives weights of zero to a query that sees no key.
  if (match["weights"] != match["softmax"]) attributes.SetInt("nan_to_zero", 1);
  attributes.SetInts("q_perm", q.order);
  attributes.SetInts("k_perm", k.order);
  attributes.SetInts("v_perm", v.order);
  attributes.SetInts("y_perm", output_order);
  attributes.SetFloat("scale", walk.scale);
  return match.Fuse(std::move(attention), std::move(walk.absorbed));
}

}  // namespace tenon::core
