// com.microsoft.GroupQueryAttention. Its cache may be a buffer that is longer than its contents, so
// the present one is as long as the past one or the total length, whichever is more.

#include <algorithm>

#include "core/ops/rule.h"

namespace tenon::core {

void GroupQueryAttentionShape(RuleContext& context) {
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
  Dims cache = {q[0], key_heads, kUnknown, size};
  for (const size_t index : {1, 2}) {
    RequireShape(context, index, Dims{q[0], q[1], Product(Dims{key_heads, size})});
  }
  RequireShape(context, 3, cache);
  if (context.input(3)) RequireShape(context, 4, context.shape(3));
  Require(MayEqual(Product(context.shape(5)), q[0]), "expected one of seqlens_k for each sequence");
  RequireRank(context, 7, 2);
  if (context.input(7)) RequireShape(context, 8, context.shape(7));
  RequireRank(context, 10, 4);
  RequireShape(context, 11, Dims{heads});

  const int64_t total = IntOperand(context, 6);
  const int64_t past = context.input(3) ? context.shape(3)[2] : 0;
  if (IsKnown(total) && IsKnown(past)) cache[2] = std::max(total, past);
  context.SetShape(0, Dims{q[0], q[1], Product(Dims{heads, size})});
  context.SetShape(1, cache);
  context.SetShape(2, cache);
}

}  // namespace tenon::core
