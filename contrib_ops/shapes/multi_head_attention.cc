// com.microsoft.MultiHeadAttention. Its present cache is the past one and the new keys. With
// past_sequence_length, the past cache is instead a buffer that has room for the new keys.

#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

// Queries, keys or values (0, 1 or 2) as [batch, heads, sequence, size]. Those that have no input
// of their own are packed into the last one, as [batch, sequence, heads, 2 or 3, size].
Dims Heads(const ShapeContext& context, size_t which) {
  const int64_t heads = context.attributes().Int("num_heads");
  const size_t packed = context.input(1) ? 1 : 0;
  if (!context.input(2) && which >= packed) {
    RequireShape(context, packed, Dims{kUnknown, kUnknown, heads, packed == 0 ? 3 : 2, kUnknown});
    return Permute(context.shape(packed), Dims{0, 2, 1, 4});
  }
  const Shape shape = context.shape(which);
  if (which > 0 && shape.size() == 4) return shape;
  RequireRank(context, which, 3);
  return {shape[0], heads, shape[1], Quotient(shape[2], heads)};
}

// A vector has each sequence's end, and then perhaps its start, or offsets that only a GPU needs.
void RequireMaskFits(Shape mask, int64_t batch, int64_t queries, int64_t keys) {
  if (mask.size() != 1) {
    Require(!mask.empty(), "the mask is a scalar");
    return RequireBroadcastsTo("the mask", mask,
                               mask.size() == 2 ? Dims{batch, keys} : Dims{batch, queries, keys});
  }
  Require(MayEqual(mask[0], batch) || mask[0] == 2 * batch || mask[0] == 3 * batch + 2,
          "a mask of shape ", mask, " does not fit a batch of ", batch);
}

}  // namespace

void MultiHeadAttentionShape(ShapeContext& context) {
  const int64_t heads = context.attributes().Int("num_heads");
  Require(heads > 0 && heads <= INT32_MAX, "num_heads is out of range");
  Require(context.input(1) || !context.input(2), "the key is missing");
  const Dims q = Heads(context, 0);
  Dims k = Heads(context, 1);
  Dims v = Heads(context, 2);
  Require(MayEqual(k, Dims{q[0], heads, v[2], q[3]}) && MayEqual(v, Dims{q[0], heads, k[2], v[3]}),
          "the heads of queries ", q, ", keys ", k, " and values ", v, " do not fit together");
  RequireShape(context, 3, Dims{Product(Dims{heads, Sum(Sum(q[3], k[3]), v[3])})});

  int64_t total = k[2];
  Require(!context.input(6) == !context.input(7), "past_key and past_value go together");
  if (context.input(6)) {
    RequireShape(context, 6, Dims{q[0], heads, kUnknown, k[3]});
    const int64_t buffer = context.shape(6)[2];
    RequireShape(context, 7, Dims{q[0], heads, buffer, v[3]});
    const int64_t past = context.input(8) ? IntOperand(context, 8) : buffer;
    Require(past >= 0 || !IsKnown(past), "past_sequence_length is ", past);
    total = Sum(past, k[2]);
    if (context.input(8)) {
      Require(MayEqual(total, buffer) || total < buffer, "past_sequence_length of ", past, " and ",
              k[2], " new keys do not fit a cache of ", buffer);
      RequireShape(context, 9, Dims{kUnknown, kUnknown, buffer});
      Require(!context.input(9) || MayEqual(Product(context.shape(9).first(2)), q[0]),
              "expected a row of cache_indirection for each of ", q[0], " sequences");
    }
    k[2] = v[2] = context.input(8) ? buffer : total;
  }

  const Dims scores = {q[0], heads, q[2], total};
  if (context.input(4)) RequireMaskFits(context.shape(4), q[0], q[2], total);
  if (context.input(5)) RequireBroadcastsTo("the attention bias", context.shape(5), scores);
  context.SetShape(0, Dims{q[0], q[2], Product(Dims{heads, v[3]})});
  context.SetShape(1, k);
  context.SetShape(2, v);
  context.SetShape(3, scores);
}

}  // namespace tenon::core
