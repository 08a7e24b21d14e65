// The shape rule of Resize.

#include "core/schema/shape_rule.h"
#include "tenon/resampling.hpp"

namespace tenon::core {

void ResizeShape(ShapeContext& context) {
  // Sizes that were computed from shapes have data too, with symbols for what is not known.
  const auto is_readable = [&](size_t index) {
    return context.Known(index) || context.input(index).data() != nullptr ||
           Product(context.shape(index)) == 0;
  };
  if (!is_readable(context.opset() < 11 ? 1 : 2) || !is_readable(3)) {
    return context.SetRank(0, context.input(0).rank());
  }
  context.SetShape(0, Resampling(context).output);
}

}  // namespace tenon::core
