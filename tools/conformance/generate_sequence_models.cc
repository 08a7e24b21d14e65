// Generators for attention, recurrent layers and mixtures of experts.

#include <algorithm>

#include "tenon/node.hpp"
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

void GenerateMultiHeadAttention(Draft& draft, std::string_view op) {
  const int64_t batch = draft.Pick(1, 3);
  const int64_t heads = draft.Pick(1, 4);
  const int64_t size = draft.Size();
  const int64_t queries = draft.Size();
  const bool is_causal = draft.OneIn(3);
  const int64_t keys = is_causal ? queries : draft.Size();
  const int64_t past = draft.OneIn(2) ? 0 : draft.Size();
  std::vector<std::string> inputs = {
      draft.FedInput({batch, queries, heads * size}, kSmall, draft.type()),
      draft.OtherOperand({batch, keys, heads * size}),
      draft.OtherOperand({batch, keys, heads * size}),
      draft.OneIn(2) ? "" : draft.OtherOperand({3 * heads * size}, kSmall),
      draft.OneIn(2) ? ""
                     : draft.OtherOperand({batch}, {1, static_cast<double>(past + keys)}, kInt32),
      draft.OneIn(2) ? "" : draft.OtherOperand({1, heads, queries, past + keys})};
  if (past > 0) {
    inputs.insert(inputs.end(), {draft.OtherOperand({batch, heads, past, size}),
                                 draft.OtherOperand({batch, heads, past, size})});
  }
  Node& node = draft.AddIn(kMicrosoftDomain, 1, op, inputs, past > 0 ? 3 : 1);
  node.attributes["num_heads"] = heads;
  if (is_causal) node.attributes["unidirectional"] = int64_t{1};
  draft.MaybeSet(node, "scale", 0.25F);
}

// Every sequence fills its cache, since the unused part of a cache has no defined contents.
void GenerateGroupQueryAttention(Draft& draft, std::string_view op) {
  const int64_t past = draft.OneIn(3) ? 0 : draft.Size();
  const int64_t queries = past > 0 && draft.OneIn(2) ? 1 : draft.Size();
  const int64_t batch = past > 0 && queries > 1 ? 1 : draft.Pick(1, 3);
  const int64_t key_heads = draft.Pick(1, 2);
  const int64_t heads = key_heads * draft.Pick(1, 3);
  const int64_t size = 16 * draft.Pick(1, 4);
  const auto total = static_cast<double>(past + queries);
  const bool is_packed = draft.OneIn(3);
  const auto fresh = [&] {
    return is_packed ? "" : draft.OtherOperand({batch, queries, key_heads * size});
  };
  const auto cache = [&] {
    return past == 0 ? "" : draft.FedInput({batch, key_heads, past, size}, {}, draft.type());
  };
  const int64_t width = (is_packed ? heads + 2 * key_heads : heads) * size;
  Node& node =
      draft.AddIn(kMicrosoftDomain, 1, op,
                  {draft.FedInput({batch, queries, width}, kSmall, draft.type()), fresh(), fresh(),
                   cache(), cache(), draft.FedInput({batch}, {total - 1, total - 1}, kInt32),
                   draft.Scalar(total, kInt32)},
                  3);
  node.attributes["num_heads"] = heads;
  node.attributes["kv_num_heads"] = key_heads;
  draft.MaybeSet(node, "scale", 0.25F);
  if (draft.OneIn(4)) node.attributes["softcap"] = 2.0F;
  if (draft.OneIn(4)) node.attributes["local_window_size"] = draft.Pick(1, 9);
  if (draft.OneIn(2)) return;
  const Dims table = {past + queries, size / 2};
  node.inputs.insert(node.inputs.end(),
                     {draft.Constant(table, kSmall), draft.Constant(table, kSmall)});
  node.attributes["do_rotary"] = int64_t{1};
  draft.MaybeSet(node, "rotary_interleaved", draft.Pick(0, 1));
}

// Keys shorter than 1 keep the delta rule from amplifying rounding errors with each step.
void GenerateLinearAttention(Draft& draft, std::string_view op) {
  const std::string rule = draft.OneOf({"linear", "gated", "delta", "gated_delta"});
  const int64_t batch = draft.Pick(1, 2);
  const int64_t steps = draft.Size();
  const int64_t key_heads = draft.Pick(1, 3);
  const int64_t heads = key_heads * draft.Pick(1, 2);
  const int64_t depth = std::min<int64_t>(draft.Size(), 33);
  const int64_t width = draft.Size();
  const int64_t decays = draft.OneOf({key_heads, key_heads * depth});
  const int64_t rates = draft.OneOf<int64_t>({1, key_heads});
  Node& node = draft.Add(
      op,
      {draft.FedInput({batch, steps, heads * depth}, kSmall, draft.type()),
       draft.OtherOperand({batch, steps, key_heads * depth}, {-0.125, 0.125}),
       draft.OtherOperand({batch, steps, key_heads * width}),
       draft.OneIn(2) ? "" : draft.OtherOperand({batch, key_heads, depth, width}, kSmall),
       rule.starts_with("gated") ? draft.OtherOperand({batch, steps, decays}, {-1, 0}) : "",
       rule.ends_with("delta") ? draft.OtherOperand({batch, steps, rates}, {0, 1}) : ""},
      2);
  node.attributes["q_num_heads"] = heads;
  node.attributes["kv_num_heads"] = key_heads;
  node.attributes["update_rule"] = rule;
  draft.MaybeSet(node, "scale", 0.25F);
}

// Generates MoE, or QMoE with integer weights and a scale for each row or block.
void GenerateExperts(Draft& draft, std::string_view op) {
  const int64_t rows = draft.Size();
  const int64_t experts = draft.Pick(1, 6);
  const int64_t hidden = 32 * draft.Pick(1, 3);
  const int64_t inner = 32 * draft.Pick(1, 2);
  const std::string activation = draft.OneOf({"relu", "gelu", "silu", "swiglu"});
  const int64_t bits = draft.OneOf({4, 8});
  const int64_t block = draft.OneOf({0, 16, 32});
  Node& node = draft.AddIn(kMicrosoftDomain, 1, op,
                           {draft.FedInput({rows, hidden}, kSmall, draft.type()),
                            draft.FedInput(draft.Ranks({rows, experts}, draft.type()))});
  const auto project = [&](int64_t from, int64_t to) {
    if (op == "MoE") {
      node.inputs.push_back(draft.Constant({experts, to, from}, kSmall));
    } else {
      const double scale = bits == 4 ? 0x1p-4 : 0x1p-8;
      const Dims scales = block == 0 ? Dims{experts, to} : Dims{experts, to, from / block};
      node.inputs.push_back(draft.Constant({experts, to, from * bits / 8}, Below(256), kUint8));
      node.inputs.push_back(draft.Constant(scales, {scale, 2 * scale}));
    }
    node.inputs.push_back(draft.OneIn(2) ? "" : draft.Constant({experts, to}, kSmall));
  };
  project(hidden, activation == "swiglu" ? 2 * inner : inner);
  project(inner, hidden);
  node.attributes["k"] = draft.Pick(1, experts);
  node.attributes["activation_type"] = activation;
  if (activation == "swiglu") node.attributes["swiglu_fusion"] = int64_t{1};
  draft.MaybeSet(node, "normalize_routing_weights", draft.Pick(0, 1));
  if (op == "MoE") return;
  node.attributes["expert_weight_bits"] = bits;
  if (block > 0) node.attributes["block_size"] = block;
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
