// The shape rule of RNN, GRU and LSTM.

#include "core/schema/shape_rule.h"

namespace tenon::core {

void RecurrentShape(ShapeContext& context) {
  for (const size_t index : {0, 1, 2}) RequireRank(context, index, 3);
  const Attributes attributes = context.attributes();
  const int64_t gates = context.op() == "LSTM" ? 4 : context.op() == "GRU" ? 3 : 1;
  const int64_t directions =
      attributes.Choose("direction", {"forward", "reverse", "bidirectional"}) == 2 ? 2 : 1;
  const bool batch_first = attributes.Flag("layout");
  const Shape x = context.shape(0);
  const int64_t steps = x[batch_first ? 1 : 0];
  const int64_t batch = x[batch_first ? 0 : 1];
  const int64_t hidden = attributes.Int("hidden_size", context.shape(2)[2]);
  const Dims state =
      batch_first ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden};
  RequireShape(context, 1, Dims{directions, Product(Dims{gates, hidden}), x[2]});
  RequireShape(context, 2, Dims{directions, Product(Dims{gates, hidden}), hidden});
  RequireShape(context, 3, Dims{directions, Product(Dims{2 * gates, hidden})});
  RequireShape(context, 4, Dims{batch});
  RequireShape(context, 5, state);
  RequireShape(context, 6, state);
  RequireShape(context, 7, Dims{directions, Product(Dims{3, hidden})});
  context.SetShape(0, batch_first ? Dims{batch, steps, directions, hidden}
                                  : Dims{steps, directions, batch, hidden});
  context.SetShape(1, state);
  context.SetShape(2, state);
}

}  // namespace tenon::core
