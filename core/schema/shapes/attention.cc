// Shape rules of the standard attention operators.

#include <algorithm>

#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

// An operand as [batch, heads, sequence, size]. With three axes, it has its heads side by side.
Dims Heads(const ShapeContext& context, size_t index, std::string_view attribute) {
  const Shape shape = context.shape(index);
  if (shape.size() == 4) return shape;
  RequireRank(context, index, 3);
  const int64_t heads = context.attributes().Int(attribute);
  Require(heads > 0, attribute, " is not positive");
  return {shape[0], heads, shape[1], Quotient(shape[2], heads)};
}

// The caller says whether the numbers of heads fit.
void RequireHeadsFit(bool counts_fit, const Dims& q, const Dims& k, const Dims& v) {
  Require(counts_fit && MayEqual(Dims{q[0], q[3]}, Dims{k[0], k[3]}) &&
              MayEqual(Dims{k[0], k[2]}, Dims{v[0], v[2]}),
          "the heads of queries ", q, ", keys ", k, " and values ", v, " do not fit together");
  Quotient(q[1], k[1]);
}

}  // namespace

void AttentionShape(ShapeContext& context) {
  const Dims q = Heads(context, 0, "q_num_heads");
  Dims k = Heads(context, 1, "kv_num_heads");
  Dims v = Heads(context, 2, "kv_num_heads");
  RequireHeadsFit(MayEqual(k[1], v[1]), q, k, v);
  context.SetShape(0, context.input(0).rank() == 3 ? Dims{q[0], q[2], Product(Dims{q[1], v[3]})}
                                                   : Dims{q[0], q[1], q[2], v[3]});
  for (const char* side : {"left_window_size", "right_window_size"}) {
    Require(context.attributes().Int(side) >= -1, side, " is below -1");
  }
  Require(!context.input(4) == !context.input(5), "past_key and past_value go together");
  if (context.input(4)) {
    RequireShape(context, 4, Dims{k[0], k[1], kUnknown, k[3]});
    const int64_t past = context.shape(4)[2];
    RequireShape(context, 5, Dims{v[0], v[1], past, v[3]});
    k[2] = v[2] = Sum(past, k[2]);
  }
  if (context.input(3)) {
    // A mask may be shorter than the keys.
    const Shape mask = context.shape(3);
    const bool is_short = !mask.empty() && IsKnown(mask.back()) && mask.back() < k[2];
    RequireBroadcastsTo("the mask", mask, Dims{q[0], q[1], q[2], is_short ? mask.back() : k[2]});
  }
  RequireShape(context, 6, Dims{q[0]});
  context.SetShape(1, k);
  context.SetShape(2, v);
  context.SetShape(3, Dims{q[0], q[1], q[2], k[2]});
}

// Each head of values has a state. Either several query heads read one state, or with v_num_heads
// several states share one head of queries and keys.
void LinearAttentionShape(ShapeContext& context) {
  for (const size_t index : {0, 1, 2, 4, 5}) RequireRank(context, index, 3);
  const bool shares_keys = context.attributes().Flag("v_num_heads");
  const Dims q = Heads(context, 0, "q_num_heads");
  const Dims k = Heads(context, 1, "kv_num_heads");
  const Dims v = Heads(context, 2, shares_keys ? "v_num_heads" : "kv_num_heads");
  RequireHeadsFit(!shares_keys || (q[1] == k[1] && v[1] % k[1] == 0), q, k, v);
  const Dims state = {v[0], v[1], k[3], v[3]};
  RequireShape(context, 3, state);
  const auto require_width = [&](size_t index, int64_t one, int64_t other) {
    const bool is_one = context.input(index) && MayEqual(context.shape(index)[2], one);
    RequireShape(context, index, Dims{q[0], q[2], is_one ? one : other});
  };
  require_width(1, kUnknown, kUnknown);
  require_width(4, v[1], Product(Dims{v[1], k[3]}));
  require_width(5, 1, v[1]);
  context.SetShape(0, Dims{q[0], q[2], Product(Dims{std::max(q[1], v[1]), v[3]})});
  context.SetShape(1, state);
  context.SetShape(2, Dims{v[0], q[2], v[1], k[3], v[3]});
}

void RotaryEmbeddingShape(ShapeContext& context) {
  const Dims x = Heads(context, 0, "num_heads");
  const int64_t given = context.attributes().Int("rotary_embedding_dim");
  Require(given >= 0 && (!IsKnown(x[3]) || given <= x[3]), "cannot rotate ", given, " of ", x[3],
          " elements");
  const int64_t pairs = Quotient(given != 0 ? given : x[3], 2);
  RequireShape(context, 1, context.input(3) ? Dims{kUnknown, pairs} : Dims{kUnknown, x[2], pairs});
  RequireShape(context, 2, context.shape(1));
  RequireShape(context, 3, Dims{kUnknown, x[2]});
  RequireBroadcastsTo("a batch", context.shape(context.input(3) ? 3 : 1).first(1), Dims{x[0]});
  context.SetShape(0, context.shape(0));
}

}  // namespace tenon::core
