// Generators for the attention and recurrent operators.

#include <algorithm>

#include "tools/conformance/generators.h"

namespace tenon::conformance {

void GenerateStandardAttention(Draft& draft, std::string_view op) {
  const Operand q = draft.Data(4, 4, Empty::kNever, kSmall);
  const int64_t batch = q.shape[0];
  const int64_t heads = draft.OneOf<int64_t>({q.shape[1], q.shape[1], 1});
  const int64_t keys = draft.Size();
  const int64_t past = draft.OneIn(2) ? 0 : draft.Size();
  const int64_t width = draft.Size();
  const bool is_causal = draft.OneIn(3);
  std::vector<std::string> inputs = {
      q.name, draft.OtherOperand({batch, heads, keys, q.shape[3]}),
      draft.OtherOperand({batch, heads, keys, width}),
      draft.OneIn(2) ? "" : draft.OtherOperand({q.shape[2], past + keys})};
  if (past > 0) {
    inputs.insert(inputs.end(), {draft.OtherOperand({batch, heads, past, q.shape[3]}),
                                 draft.OtherOperand({batch, heads, past, width})});
  }
  Node& node = draft.Add(op, inputs, past > 0 ? 3 : 1);
  if (is_causal) node.attributes["is_causal"] = int64_t{1};
  draft.MaybeSet(node, "scale", 0.25F);
  if (draft.opset() < 25) return;
  draft.MaybeSet(node, "left_window_size", draft.Pick(-1, 5));
  draft.MaybeSet(node, "right_window_size", draft.Pick(-1, 2));
}

void GenerateRotary(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(4, 4, Empty::kNever);
  if (x.shape[3] % 2 != 0) throw UnsuitableOperand();
  const int64_t pairs = draft.OneIn(2) ? x.shape[3] / 2 : draft.Pick(1, x.shape[3] / 2);
  const bool has_positions = draft.OneIn(2);
  const Dims table = has_positions ? Dims{9, pairs} : Dims{x.shape[0], x.shape[2], pairs};
  Node& node =
      draft.Add(op, {x.name, draft.OtherOperand(table, kSmall), draft.OtherOperand(table, kSmall)});
  if (has_positions) {
    node.inputs.push_back(draft.OtherOperand({x.shape[0], x.shape[2]}, {0, 8}, kInt64));
  }
  node.attributes["rotary_embedding_dim"] = 2 * pairs;
  draft.MaybeSet(node, "interleaved", draft.Pick(0, 1));
}

void GenerateRecurrent(Draft& draft, std::string_view op) {
  const Operand x = draft.Data(3, 3, Empty::kNever, kSmall);
  const std::string direction = draft.OneOf({"forward", "forward", "reverse", "bidirectional"});
  const int64_t ways = direction == "bidirectional" ? 2 : 1;
  const int64_t hidden = std::min<int64_t>(draft.Size(), 33);
  const int64_t gates = hidden * (op == "LSTM" ? 4 : op == "GRU" ? 3 : 1);
  // Larger recurrent weights would amplify rounding errors with each step.
  Node& node =
      draft.Add(op,
                {x.name, draft.OtherOperand({ways, gates, x.shape[2]}, kSmall),
                 draft.OtherOperand({ways, gates, hidden}, {-0.125, 0.125}),
                 draft.OneIn(3) ? "" : draft.OtherOperand({ways, 2 * gates}, kSmall), "",
                 draft.OneIn(2) ? "" : draft.OtherOperand({ways, x.shape[1], hidden}, kSmall)},
                2);
  node.attributes["hidden_size"] = hidden;
  node.attributes["direction"] = direction;
  if (op == "GRU") draft.MaybeSet(node, "linear_before_reset", draft.Pick(0, 1));
}

}  // namespace tenon::conformance
