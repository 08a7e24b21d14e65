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

class AttentionMatcher {
 public:
  void Fuse(Node& root) {
    Dims output_order = FirstAxes(kRank);
    Value* product = root.output();
    if (root.Is("Transpose")) {
      output_order = Permutation(root).value_or(Dims());
      if (output_order.size() != kRank || output_order.back() != kRank - 1) return;
      parts_.push_back(&root);
      product = root.input(0);
    }
    const Node* weighting = Take(product, "MatMul");
    const Node* softmax = weighting != nullptr ? Take(weighting->input(0), "Softmax") : nullptr;
    if (softmax == nullptr || SoftmaxAxis(NodeView(BoundNode(*softmax).abi())) != kRank - 1) return;
    const Node* scores = TakeScores(softmax->input(0));
    if (scores == nullptr) return;

    Node fused = {.domain = kTenonDomain, .op = "FusedAttention", .opset = 1};
    AddOperand(fused, "q_perm", scores->input(0), /*scaled=*/true, /*rows_stay_whole=*/true);
    AddOperand(fused, "k_perm", scores->input(1), /*scaled=*/true, /*rows_stay_whole=*/false);
    AddOperand(fused, "v_perm", weighting->input(1), /*scaled=*/false, /*rows_stay_whole=*/false);
    if (!std::ranges::all_of(fused.inputs, HasFourAxes) || !std::isnormal(scale_)) return;
    fused.inputs.push_back(mask_);
    fused.attribute_list.SetInts("y_perm", output_order);
    fused.attribute_list.SetFloat("scale", scale_);
    std::ranges::reverse(parts_);
    Replace(parts_, std::move(fused));
  }

 private:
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
    if (node == nullptr) return value;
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

  void AddOperand(Node& fused, std::string_view attribute, Value* value, bool scaled,
                  bool rows_stay_whole) {
    Dims order = FirstAxes(kRank);
    if (scaled) value = TakeScales(value);
    if (Node* transpose = Peek(value, "Transpose")) {
      const Dims its_order = Permutation(*transpose).value_or(order);
      if (!rows_stay_whole || its_order.back() == kRank - 1) {
        order = its_order;
        parts_.push_back(transpose);
        value = scaled ? TakeScales(transpose->input(0)) : transpose->input(0);
      }
    }
    fused.inputs.push_back(value);
    fused.attribute_list.SetInts(attribute, order);
  }

  std::vector<Node*> parts_;  // Each before those that feed it.
  Value* mask_ = nullptr;
  float scale_ = 1;
};

}  // namespace

void FuseAttention(Model& /*model*/, Node& node) {
  if (node.Is("Transpose") || node.Is("MatMul")) AttentionMatcher().Fuse(node);
}

}  // namespace tenon::core
