// com.microsoft.GroupQueryAttention. Its cache may be a buffer that is longer than its contents, so
// the present one is as long as the past one or the total length, whichever is more. A sliding
// cache keeps its length.

#include <algorithm>

#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

// Checks the type and the scales of the cache, and returns the size of a row of it.
int64_t StoredSize(const ShapeContext& context, int64_t key_heads, int64_t size) {
  const Attributes attributes = context.attributes();
  const int64_t bits = attributes.Int("kv_cache_bit_width");
  const ElementType type = context.input(context.input(3) ? 3 : 0).type();
  Require(bits == (type == kInt8    ? 8
                   : type == kUint8 ? 4
                                    : 0),
          "kv_cache_bit_width of ", bits, " does not fit a cache of ", type);
  for (const size_t index : {12, 13}) {
    const char* name = index == 12 ? "k_quant_type" : "v_quant_type";
    const size_t mode = attributes.Choose(name, {"NONE", "PER_TENSOR", "PER_CHANNEL"});
    Require((mode == 0) == (bits == 0), name, " does not fit a cache of ", type);
    const int64_t scales = mode == 1 ? 1 : Product(Dims{key_heads, size});
    Require(mode == 0 || (context.input(index) && MayEqual(Product(context.shape(index)), scales)),
            name, " needs ", scales, " scales in input ", index);
  }
  return bits == 4 && IsKnown(size) ? CeilDiv(size, 2) : bits == 4 ? kUnknown : size;
}

// The length of the present cache.
int64_t Capacity(const ShapeContext& context, int64_t total) {
  const int64_t past = context.input(3) ? context.shape(3)[2] : 0;
  if (!context.attributes().Flag("sliding_window_cache")) {
    return IsKnown(total) && IsKnown(past) ? std::max(total, past) : kUnknown;
  }
  const int64_t window = context.attributes().Int("local_window_size");
  Require(window > 0 && (!IsKnown(past) || window <= past), "a sliding cache of ", past,
          " rows does not fit a local_window_size of ", window);
  Require(!context.output(3), "a sliding cache gives no output of scores");
  return past;
}

}  // namespace

void GroupQueryAttentionShape(ShapeContext& context) {
  const int64_t heads = context.attributes().Int("num_heads");
  const int64_t key_heads = context.attributes().Int("kv_num_heads");
  Require(heads > 0 && heads <= INT32_MAX, "num_heads is out of range");
  Quotient(heads, key_heads);
  RequireRank(context, 0, 3);
  Require(!context.input(1) == !context.input(2) && !context.input(3) == !context.input(4) &&
              !context.input(7) == !context.input(8),
          "keys and values go together, as do cosines and sines");
  const Shape q = context.shape(0);
  const int64_t size = Quotient(q[2], context.input(1) ? heads : heads + 2 * key_heads);
  Dims cache = {q[0], key_heads, kUnknown, StoredSize(context, key_heads, size)};
  if (context.input(1)) {
    const bool borrows = context.input(1).rank() == 3 && context.shape(1)[1] == 0;
    RequireShape(context, 1, Dims{q[0], borrows ? 0 : q[1], Product(Dims{key_heads, size})});
    RequireShape(context, 2, context.shape(1));
    Require(!borrows || !context.input(16), "query_seqlens needs new keys");
  }
  RequireShape(context, 3, cache);
  if (context.input(3)) RequireShape(context, 4, context.shape(3));
  Require(MayEqual(Product(context.shape(5)), q[0]), "expected one of seqlens_k for each sequence");
  RequireRank(context, 7, 2);
  if (context.input(7)) RequireShape(context, 8, context.shape(7));
  RequireRank(context, 10, 4);
  RequireShape(context, 11, Dims{heads});
  RequireShape(context, 16, Dims{q[0]});
  if (context.input(10)) {
    RequireBroadcastsTo("the bias", context.shape(10), Dims{q[0], heads, q[1], kUnknown});
  }
  const Attributes attributes = context.attributes();
  Require(attributes.Flag("causal") || attributes.Int("local_window_size") < 0,
          "local_window_size needs causal attention");
  const int64_t stage = attributes.Int("qk_output");
  Require(!context.output(3) || stage == 1 || stage == 2,
          "the output of scores needs a qk_output of 1 or 2, not ", stage);

  const int64_t total = IntOperand(context, 6);
  Require(total >= 0 || !IsKnown(total), "total_sequence_length is ", total);
  cache[2] = Capacity(context, total);
  context.SetShape(0, Dims{q[0], q[1], Product(Dims{heads, size})});
  context.SetShape(1, cache);
  context.SetShape(2, cache);
  context.SetShape(3, Dims{q[0], heads, q[1], total});
}

}  // namespace tenon::core
