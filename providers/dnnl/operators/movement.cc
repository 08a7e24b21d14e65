// Translates the operators that concatenate, transpose, reshape or cast tensors.

#include <vector>

#include "providers/dnnl/kernels.h"
#include "providers/dnnl/primitives/joins.h"

namespace tenon::onednn {
namespace {

std::vector<Tensor> PartsOf(Node& node) {
  std::vector<Tensor> parts;
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.input(i).count() != 0) parts.push_back(node.Input(i));
  }
  return parts;
}

}  // namespace

Result TranslateConcat(Node& node) {
  return Join(node.builder(), PartsOf(node),
              ResolveAxis(node.attributes().Int("axis"), node.output(0).rank()));
}

Result TranslateStack(Node& node) {
  const Shape shape = node.output(0).shape();
  const size_t axis = ResolveAxis(node.attributes().Int("axis"), shape.size());
  std::vector<Tensor> parts = PartsOf(node);
  // Stacking along an axis gives the same bytes as concatenating along the parts' axis with the
  // same index. The caller reshapes the result.
  if (axis + 1 < shape.size()) return Join(node.builder(), parts, axis);

  Dims column = shape;
  column.back() = 1;
  for (Tensor& part : parts) part = node.builder().Reshape(part, column);
  Operation operation = Join(node.builder(), parts, axis);
  // Without a preference, oneDNN would infer a slow layout from the parts' last axis of size 1.
  operation.preferred = Plain(shape, operation.type);
  return operation;
}

Result TranslateTranspose(Node& node) {
  Tensor x = node.Input(0);
  x.layout = Transposed(x.layout,
                        ResolvePermutation(node.attributes().Ints("perm"), node.input(0).rank()));
  return x;
}

Result TranslateView(Node& node) { return node.Take(0); }

Result TranslateCast(Node& node) {
  return node.builder().MakePlain(node.Input(0), DataTypeOf(node.output(0).type()));
}

void CheckCast(PrepareContext& context) {
  const ElementType type = context.output(0).type();
  if (!TypeSet{kFloat32, kFloat16, kBfloat16}.contains(type)) {
    Decline("oneDNN would round to ", type, " in its own way");
  }
  CheckOperands(context);
}

}  // namespace tenon::onednn
