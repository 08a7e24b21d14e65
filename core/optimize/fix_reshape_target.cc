// Where a Reshape's computed target only repeats dimensions of its input, writes them as zeros.
// The target is then a constant, and the nodes that computed it are needless.

#include "core/optimize/rewrites.h"

namespace tenon::core {

void FixReshapeTarget(Model& model, Node& node) {
  if (!node.Is("Reshape")) return;
  const Value& operand = *node.input(1);
  if (operand.is_constant() || operand.tensor.data() == nullptr) return;
  const Shape input = node.input(0)->shape();
  Dims target = Shape(operand.tensor.As<const int64_t>());
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (target[axis] == 0 && node.attributes().Flag("allowzero")) return;
    if (IsKnown(target[axis])) continue;
    if (axis >= input.size() || target[axis] != input[axis]) return;
    target[axis] = 0;
  }
  node.inputs[1] = model.NewConstant(operand.name, Tensor::Ints(target));
  node.attribute_list.Erase("allowzero");
}

}  // namespace tenon::core
