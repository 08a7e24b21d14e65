// Recognizes Softmax(Q K * scale + mask) V. Exporters put the scale on the scores, on Q, or partly
// on Q and K, before or after their transposes, so the matcher peels off whatever it finds.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/ops/rule.h"
#include "core/optimize/pattern.h"
#include "core/optimize/rewrites.h"

namespace tenon::core {
namespace {

constexpr size_t kRank = 4;
constexpr size_t kMostParts = 32;

class AttentionMatcher {
 public:
  void Fuse(Model& model, Node& root) {
    Dims output_order = FirstAxes(kRank);
    Value* product = root.output();
    if (root.Is("Transpose")) {
      output_order = Permutation(root).value_or(Dims());
      if (output_order.size() != kRank || output_order.back() != kRank - 1) return;
      parts_.push_back(&root);
      product = root.input(0);
    }
    const Node* weighting = Take(product, "MatMul");
    const Node* softmax = weighting != nullptr ? TakeWeights(weighting->input(0)) : nullptr;
    if (softmax == nullptr || SoftmaxAxis(NodeView(BoundNode(*softmax).abi())) != kRank - 1) return;
    const Node* scores = TakeScores(softmax->input(0));
    if (scores == nullptr) return;

    Node fused = {.domain = kTenonDomain, .op = "FusedAttention", .opset = 1};
    Operand operands[] = {
        TakeOperand(scores->input(0), /*scaled=*/true, /*rows_stay_whole=*/true),
        TakeOperand(scores->input(1), /*scaled=*/true, /*rows_stay_whole=*/false),
        TakeOperand(weighting->input(1), /*scaled=*/false, /*rows_stay_whole=*/false)};
    auto& [q, k, v] = operands;
    if (const int64_t group = GroupOf(k); group > 1 && group == GroupOf(v)) {
      TakeRepetition(k);
      TakeRepetition(v);
      fused.attribute_list.SetInt("group", group);
    }
    if (hides_nan_) fused.attribute_list.SetInt("nan_to_zero", 1);
    fused.inputs = {q.value, k.value, v.value};
    fused.attribute_list.SetInts("q_perm", q.order);
    fused.attribute_list.SetInts("k_perm", k.order);
    fused.attribute_list.SetInts("v_perm", v.order);
    if (!std::ranges::all_of(fused.inputs, HasFourAxes) || !std::isnormal(scale_)) return;
    fused.inputs.push_back(mask_);
    fused.attribute_list.SetInts("y_perm", output_order);
    fused.attribute_list.SetFloat("scale", scale_);
    std::ranges::reverse(parts_);
    Replace(model, parts_, std::move(fused));
  }

 private:
  struct Operand {
    Value* value;
    Dims order;
  };

  static bool HasFourAxes(const Value* value) { return value->tensor.rank() == kRank; }

  // The producer of a value, if it is this operator and nobody else reads the value.
  Node* Peek(const Value* value, std::string_view op) const {
    return HasFourAxes(value) && (parts_.empty() || value->readers == 1) ? MadeBy(value, op)
                                                                         : nullptr;
  }

  Node* Take(const Value* value, std::string_view op) {
    Node* node = Peek(value, op);
    if (node != nullptr) parts_.push_back(node);
    return node;
  }

  // The value before any multiplications or divisions by a constant.
  Value* TakeScales(Value* value) {
    Node* node = Peek(value, "Mul");
    if (node == nullptr) node = Peek(value, "Div");
    if (node == nullptr || parts_.size() >= kMostParts) return value;
    const size_t side = node->Is("Mul") && ScalarOperand(*node, 0) ? 0 : 1;
    const std::optional<float> factor = ScalarOperand(*node, side);
    if (!factor) return value;
    scale_ *= node->Is("Mul") ? *factor : 1 / *factor;
    parts_.push_back(node);
    return TakeScales(node->input(1 - side));
  }

  const Node* TakeScores(Value* logits) {
    const Node* masking = Take(logits, "Add");
    if (masking == nullptr) return Take(TakeScales(logits), "MatMul");
    const size_t taken = parts_.size();
    for (const size_t side : {0, 1}) {
      mask_ = masking->input(1 - side);
      if (const Node* scores = Take(TakeScales(masking->input(side)), "MatMul")) return scores;
      parts_.resize(taken);
      scale_ = 1;
    }
    return nullptr;
  }

  // PyTorch gives a query that sees no key weights of zero.
  const Node* TakeWeights(const Value* weights) {
    const Node* where = Take(weights, "Where");
    if (where == nullptr) return Take(weights, "Softmax");
    const Tensor& zero = where->input(1)->tensor;
    const Node* test = Take(where->input(0), "IsNaN");
    Node* softmax = MadeBy(where->input(2), "Softmax");
    if (test == nullptr || softmax == nullptr || test->input(0) != softmax->output() ||
        !where->input(1)->is_constant() || zero.type() != kFloat32 || zero.count() != 1 ||
        zero.As<const float>()[0] != 0) {
      return nullptr;
    }
    hides_nan_ = true;
    return parts_.emplace_back(softmax);
  }

  void TakeTranspose(Operand& operand, bool rows_stay_whole) {
    Node* transpose = Peek(operand.value, "Transpose");
    const std::optional<Dims> order = transpose != nullptr ? Permutation(*transpose) : std::nullopt;
    if (!order || (rows_stay_whole && order->back() != kRank - 1)) return;
    parts_.push_back(transpose);
    operand = {transpose->input(0), Permute(*order, operand.order)};
  }

  Operand TakeOperand(Value* value, bool scaled, bool rows_stay_whole) {
    Operand operand = {scaled ? TakeScales(value) : value, FirstAxes(kRank)};
    TakeTranspose(operand, rows_stay_whole);
    if (scaled) operand.value = TakeScales(operand.value);
    return operand;
  }

  // How often a Gather repeats each head, or 1 if there is no such node.
  int64_t GroupOf(const Operand& operand) const {
    const Node* gather = Peek(operand.value, "Gather");
    if (gather == nullptr || operand.order[1] != 1 || gather->attributes().Int("axis", 0) != 1 ||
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

  void TakeRepetition(Operand& operand) {
    operand.value = Take(operand.value, "Gather")->input(0);
    TakeTranspose(operand, /*rows_stay_whole=*/false);
  }

  std::vector<Node*> parts_;  // Each before those that feed it.
  Value* mask_ = nullptr;
  float scale_ = 1;
  bool hides_nan_ = false;
};

}  // namespace

void FuseAttention(Model& model, Node& node) {
  if (node.Is("Transpose") || node.Is("MatMul")) AttentionMatcher().Fuse(model, node);
}

}  // namespace tenon::core
