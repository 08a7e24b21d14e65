// tenon.Stack: joins tensors of one shape along a new axis, which `axis` gives in the output.

#include <algorithm>

#include "core/schema/shape_rule.h"

namespace tenon::core {

void StackShape(ShapeContext& context) {
  Dims part = context.shape(0);
  for (size_t i = 1; i < context.input_count(); ++i) {
    const Shape next = context.shape(i);
    Require(MayEqual(part, next), "cannot stack ", part, " and ", next);
    for (size_t axis = 0; axis < part.size(); ++axis) {
      if (IsKnown(next[axis])) part[axis] = next[axis];
    }
  }
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), part.size() + 1);
  part.push_back(static_cast<int64_t>(context.input_count()));
  std::rotate(part.begin() + axis, part.end() - 1, part.end());
  context.SetShape(0, part);
}

}  // namespace tenon::core
