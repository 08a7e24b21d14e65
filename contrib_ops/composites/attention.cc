// The attention operators of com.microsoft, in terms of the standard ones.

#include <vector>

#include "core/ops/composite.h"

namespace tenon::core {
namespace {

struct Operands {
  Wire query;
  Wire key;
  Wire value;
  Wire padding{};  // A mask in one of com.microsoft's forms.
  Wire bias{};
  Wire past_key{};
  Wire past_value{};
};

void RefuseFlags(const Composite& c, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (c.attributes().Flag(name)) Fail(TENON_UNSUPPORTED, name, " is not implemented");
  }
}

Wire Part(Composite& c, Wire x, Wire start, Wire end) { return c.Op("Slice", {x, start, end}); }

// A vector has each sequence's end, and perhaps then each one's start.
Wire WithinLengths(Composite& c, const Operands& operands) {
  Wire keys = c.Sizes(operands.key, -2, -1);
  if (operands.past_key) keys = keys + c.Sizes(operands.past_key, 2, 3);
  const Wire batch = c.Sizes(operands.query, 0, 1);
  const Wire given = c.Cast(operands.padding, kInt64);
  const Wire bounds = c.Concat({given, given * c.Like(0, given)});
  const auto column = [&](Wire start) {
    return c.Unsqueeze(Part(c, bounds, start, start + batch), {1});
  };
  const Wire position = c.Iota(keys);
  return c.Op("And", {c.Op("Less", {position, column(c.Ints({0}))}),
                      c.Op("GreaterOrEqual", {position, column(batch)})});
}

// What is added to the scores, or none.
Wire AdditiveMask(Composite& c, const Operands& operands) {
  const Wire padding = operands.padding;
  if (!padding) return operands.bias;
  if (padding.rank() < 1 || padding.rank() > 3) {
    Fail(TENON_UNSUPPORTED, "a mask of shape ", padding.shape(), " is not implemented");
  }
  const Wire is_seen = padding.rank() == 1 ? WithinLengths(c, operands)
                                           : c.Op("Greater", {padding, c.Like(0, padding)});
  const Wire hidden = c.Like(c.attributes().Float("mask_filter_value", -10000), operands.query);
  const Wire mask = c.Op("Where", {is_seen, c.Like(0, operands.query), hidden});
  return c.Unsqueeze(mask, padding.rank() == 3 ? Dims{1} : Dims{1, 2}) + operands.bias;
}

std::vector<Wire> Attend(Composite& c, const Operands& operands) {
  RefuseFlags(c, {"do_rotary", "past_present_share_buffer"});
  if (c.attributes().Float("scale", 0) == 0) c.Forget("scale");
  const int64_t heads = c.attributes().Int("num_heads");
  const std::vector inputs = {operands.query,    operands.key,
                              operands.value,    AdditiveMask(c, operands),
                              operands.past_key, operands.past_value};
  return c.Ops("Attention", inputs,
               {"scale",
                {"q_num_heads", heads},
                {"kv_num_heads", heads},
                {"is_causal", c.attributes().Int("unidirectional", 0)}},
               c.wants(1) || c.wants(2) ? 3 : 1);
}

// Queries, keys and values lie side by side, and the cache has keys and values stacked.
void AttendProjected(Composite& c, Wire projected, Wire padding, Wire bias, Wire past) {
  const Shape sizes = c.attributes().Ints("qkv_hidden_sizes");
  const std::vector<Wire> parts = c.Ops(
      "Split", std::vector{projected, sizes.empty() ? Wire() : c.Ints(sizes)}, {{"axis", 2}}, 3);
  const auto half = [&](int which) {
    return past ? c.Op("Gather", {past, c.Scalar(which, kInt64)}) : past;
  };
  const std::vector<Wire> results =
      Attend(c, {parts[0], parts[1], parts[2], padding, bias, half(0), half(1)});
  c.Return(results[0]);
  if (c.wants(1)) {
    c.Return(c.Concat({c.Unsqueeze(results[1], {0}), c.Unsqueeze(results[2], {0})}), 1);
  }
}

}  // namespace

void ExpandAttention(Composite& c) {
  AttendProjected(c, c.Op("MatMul", {c.input(0), c.input(1)}) + c.input(2), c.input(3), c.input(5),
                  c.input(4));
}

void ExpandQAttention(Composite& c) {
  const Wire projected =
      c.Op("com.microsoft.MatMulIntegerToFloat",
           {c.input(0), c.input(1), c.input(3), c.input(4), c.input(6), c.input(7), c.input(2)});
  AttendProjected(c, projected, c.input(5), {}, c.input(8));
}

void ExpandMultiHeadAttention(Composite& c) {
  if (c.input(8) || c.input(9)) {
    Fail(TENON_UNSUPPORTED, "a shared or indirect cache is not implemented");
  }
  Operands operands = {c.input(0), c.input(1), c.input(2), c.input(4),
                       c.input(5), c.input(6), c.input(7)};
  // Without a value, the last operand is [batch, sequence, heads, 2 or 3, size].
  const Wire packed = c.input(1) ? c.input(1) : c.input(0);
  const auto unpack = [&](int which) {
    Require(packed.rank() == 5, "the value is missing");
    return c.Reshape(c.Op("Gather", {packed, c.Scalar(which, kInt64)}, {{"axis", 3}}), {0, 0, -1});
  };
  if (!c.input(1)) operands.query = unpack(0);
  if (!c.input(1) || !c.input(2)) {
    operands.key = unpack(-2);
    operands.value = unpack(-1);
  }
  if (const Wire bias = c.input(3)) {
    const Wire width = c.Sizes(operands.query, 2);
    operands.query = operands.query + Part(c, bias, c.Ints({0}), width);
    // Keys and values that are split into heads have their bias already.
    if (operands.key.rank() == 3) {
      operands.key = operands.key + Part(c, bias, width, width + width);
      operands.value = operands.value + Part(c, bias, width + width, c.Ints({INT64_MAX}));
    }
  }
  const std::vector<Wire> results = Attend(c, operands);
  for (size_t i = 0; i < results.size(); ++i) c.Return(results[i], i);
}

// A single position is that of each sequence's first token.
void ExpandRotaryEmbedding(Composite& c) {
  RefuseFlags(c, {"is_packed_batching"});
  const Wire x = c.input(0);
  Wire positions = c.input(1);
  if (positions.rank() < 2) {
    const Wire length = c.Sizes(x, -2, -1);
    positions = c.Op("Expand", {c.Iota(length) + c.Reshape(positions, {}),
                                c.Concat({c.Sizes(x, 0, 1), length})});
  }
  int64_t heads = c.attributes().Int("num_heads", 0);
  if (heads == 0 && x.rank() == 3) {
    heads = x.FixedDim(2) / std::max<int64_t>(2 * c.input(2).FixedDim(1), 1);
  }
  c.Return(c.Op("RotaryEmbedding", {x, c.input(2), c.input(3), positions},
                {"interleaved", "rotary_embedding_dim", {"num_heads", heads}}));
}

}  // namespace tenon::core
