// tenon.Rotate: rotary embedding with tables as wide as a head, of an input that is first
// transposed by `perm`.

#include "core/schema/shape_rule.h"

namespace tenon::core {

void RotateShape(ShapeContext& context) {
  RequireRank(context, 0, 4);
  const Shape given = context.attributes().Ints("perm");
  const Dims order = given.empty() ? FirstAxes(4) : ResolvePermutation(given, 4);
  Dims output = Permute(context.shape(0), order);
  Require(order.back() == 3, "perm must keep the last axis");
  Quotient(output.back(), 2);
  for (const size_t index : {1, 2}) {
    const Shape table = context.shape(index);
    Require(!table.empty() && table.size() <= 4 && MayEqual(table.back(), output.back()),
            "a table of shape ", table, " does not fit ", output);
    output = Broadcast(output, table);
  }
  context.SetShape(0, output);
}

}  // namespace tenon::core
