// The attention operators of com.microsoft that are made of MultiHeadAttention or of standard ones.

#include <algorithm>
#include <vector>

#include "core/compiler/composites/composite.h"

namespace tenon::core {
namespace {

constexpr std::string_view kMultiHeadAttention = "com.microsoft.MultiHeadAttention";

// Queries, keys and values lie side by side.
std::vector<Wire> Apart(Composite& c, Wire projected) {
  const Shape sizes = c.attributes().Ints("qkv_hidden_sizes");
  return c.Ops("Split", std::vector{projected, sizes.empty() ? Wire() : c.Ints(sizes)},
               {{"axis", 2}}, 3);
}

// The cache has keys and values stacked.
void AttendProjected(Composite& c, Wire projected, Wire padding, Wire bias, Wire past,
                     Wire past_length) {
  if (c.attributes().Flag("do_rotary")) Fail(TENON_UNSUPPORTED, "do_rotary is not implemented");
  const bool is_buffer = past && c.attributes().Flag("past_present_share_buffer");
  Require(!is_buffer || past_length, "past_present_share_buffer needs past_sequence_length");
  const auto half = [&](int which) {
    return past ? c.Op("Gather", {past, c.Scalar(which, kInt64)}) : past;
  };
  std::vector<Wire> inputs = Apart(c, projected);
  inputs.insert(inputs.end(),
                {Wire(), padding, bias, half(0), half(1), is_buffer ? past_length : Wire()});
  const std::vector<Wire> results =
      c.Ops(kMultiHeadAttention, inputs,
            {"mask_filter_value", "num_heads", "scale", "unidirectional"}, c.wants(1) ? 3 : 1);
  c.Return(results[0]);
  if (c.wants(1)) {
    c.Return(c.Concat({c.Unsqueeze(results[1], {0}), c.Unsqueeze(results[2], {0})}), 1);
  }
}

// Repeats each head of [batch, sequence, heads * size], so that there are `heads` of them.
Wire RepeatHeads(Composite& c, Wire x, Wire size, int64_t heads) {
  const Wire one = c.Ints({1});
  const Wire given = c.Sizes(x, 2) / size;
  const Wire apart = c.Op("Reshape", {x, c.Concat({c.Ints({0, 0}), given, one, size})});
  const Wire repeated = c.Op("Expand", {apart, c.Concat({c.Ints({heads}) / given, one})});
  return c.Op("Reshape", {repeated, c.Concat({c.Ints({0, 0}), c.Ints({heads}) * size})});
}

// The size of one axis, or kUnknown.
int64_t SizeWhileLoading(Wire x, size_t rank, size_t axis) {
  const bool is_fixed = x.has_rank() && x.shape().size() == rank && IsKnown(x.shape()[axis]);
  return is_fixed ? x.shape()[axis] : kUnknown;
}

// ONNX Runtime reads a table with more columns than pairs as if its rows had only that many.
Wire InRowsOf(Composite& c, Wire table, int64_t pairs) {
  if (pairs <= 0 || SizeWhileLoading(table, 2, 1) == pairs) return table;
  const Wire count = c.Sizes(table, 0, 1) * c.Ints({pairs});
  return c.Reshape(c.Op("Slice", {c.Reshape(table, {-1}), c.Ints({0}), count}), {-1, pairs});
}

}  // namespace

void ExpandAttention(Composite& c) {
  AttendProjected(c, c.Op("MatMul", {c.input(0), c.input(1)}) + c.input(2), c.input(3), c.input(5),
                  c.input(4), c.input(6));
}

void ExpandQAttention(Composite& c) {
  const Wire projected =
      c.Op("com.microsoft.MatMulIntegerToFloat",
           {c.input(0), c.input(1), c.input(3), c.input(4), c.input(6), c.input(7), c.input(2)});
  AttendProjected(c, projected, c.input(5), {}, c.input(8), {});
}

// The shape of cache_indirection gives the number of beams, so beam_width is not read.
void ExpandDecoderAttention(Composite& c) {
  std::vector<Wire> inputs =
      c.input(1) ? std::vector{c.input(0), c.input(1), c.input(2)} : Apart(c, c.input(0));
  for (const size_t index : {10, 3, 4, 5, 6, 7, 9}) inputs.push_back(c.input(index));
  const size_t outputs = c.wants(3) ? 4 : c.wants(1) || c.wants(2) ? 3 : 1;
  const std::vector<Wire> results =
      c.Ops(kMultiHeadAttention, inputs, {"mask_filter_value", "num_heads", "scale"}, outputs);
  for (size_t i = 0; i < outputs; ++i) c.Return(results[i], i);
}

// Unlike the standard operator, this one may have fewer heads of queries or keys than of values,
// and ignores a decay or a rate that its rule has no use for.
void ExpandLinearAttention(Composite& c) {
  if (c.attributes().Flag("state_window")) {
    Fail(TENON_UNSUPPORTED, "state_window is not implemented");
  }
  const int64_t heads = c.attributes().Int("q_num_heads");
  const int64_t value_heads = c.attributes().Int("kv_num_heads");
  Require(heads > 0 && value_heads > 0, "q_num_heads or kv_num_heads is not positive");
  Wire q = c.input(0);
  Wire k = c.input(1);
  const Wire size = c.Sizes(q, 2) / c.Ints({heads});
  const int64_t query_width = SizeWhileLoading(q, 3, 2);
  if (!IsKnown(query_width) || SizeWhileLoading(k, 3, 2) / value_heads != query_width / heads) {
    k = RepeatHeads(c, k, size, value_heads);
  }
  if (heads < value_heads) q = RepeatHeads(c, q, size, value_heads);
  const std::string_view rule = c.attributes().String("update_rule");
  const std::vector inputs = {q,
                              k,
                              c.input(2),
                              c.input(3),
                              rule.starts_with("gated") ? c.input(4) : Wire(),
                              rule.ends_with("delta") ? c.input(5) : Wire()};
  const std::vector<Wire> results = c.Ops(
      "LinearAttention", inputs,
      {"kv_num_heads", "scale", "update_rule", {"q_num_heads", std::max(heads, value_heads)}}, 2);
  for (size_t i = 0; i < results.size(); ++i) c.Return(results[i], i);
}

// A single position is that of each sequence's first token.
void ExpandRotaryEmbedding(Composite& c) {
  const Wire x = c.input(0);
  Wire positions = c.input(1);
  if (positions.rank() < 2) {
    const Wire length = c.Sizes(x, -2, -1);
    positions = c.Op("Expand", {c.Iota(length) + c.Reshape(positions, {}),
                                c.Concat({c.Sizes(x, 0, 1), length})});
  }
  const int64_t pairs = c.attributes().Int("rotary_embedding_dim") / 2;
  const auto rotate = [&](Wire tokens, Wire rows) {
    return c.Op("RotaryEmbedding",
                {tokens, InRowsOf(c, c.input(2), pairs), InRowsOf(c, c.input(3), pairs), rows},
                {"interleaved", "num_heads", "rotary_embedding_dim"});
  };
  if (c.attributes().Int("num_heads") != 0 || x.rank() != 3) {
    return c.Return(rotate(x, positions));
  }
  // The tables give the size of a head. Each token becomes a sequence of its own, whose heads then
  // have an axis without being moved.
  const Wire size = c.Sizes(c.input(2), 1) * c.Ints({2});
  const Wire heads = c.Sizes(x, 2) / size;
  const Wire tokens = c.Op("Reshape", {x, c.Concat({c.Ints({-1}), heads, c.Ints({1}), size})});
  const Wire rows = c.Reshape(c.Op("Expand", {positions, c.Sizes(x, 0, 2)}), {-1, 1});
  c.Return(c.Op("Reshape", {rotate(tokens, rows), c.Sizes(x, 0)}, {{"allowzero", 1}}));
}

}  // namespace tenon::core
