#include "core/optimize/rewrites.h"

#include <algorithm>
#include <utility>

#include "core/ops/infer.h"
#include "core/ops/rule.h"

namespace tenon::core {

// A reduced build may leave these two nothing to do.
#define WHEN(...)
#define MAKES(...)

void Rewrite([[maybe_unused]] Stage stage, [[maybe_unused]] Model& model, Node& node) {
  if (node.rule == nullptr) return;
#define REWRITE(its_stage, function, source) \
  if (stage == Stage::k##its_stage) function(model, node);
#define LOWERING(...)
#include "kept/core/optimize/rewrites.def"
#undef REWRITE
#undef LOWERING
}

void Lower([[maybe_unused]] Stage stage, [[maybe_unused]] Model& model,
           [[maybe_unused]] Acceptance accepts) {
#define REWRITE(...)
#define LOWERING(its_stage, function, source) \
  if (stage == Stage::k##its_stage) function(model, accepts);
#include "kept/core/optimize/rewrites.def"
}

Node Lowered(Node node) {
  node.domain = kLoweredDomain;
  node.opset = 1;
  return WithRule(std::move(node));
}

std::optional<float> ScalarOperand(const Node& node, size_t index) {
  if (node.inputs.size() != 2) return std::nullopt;
  const Value* value = node.inputs[index];
  const Value* other = node.inputs[1 - index];
  if (value == nullptr || other == nullptr || !value->is_constant() || value->type() != kFloat32 ||
      value->tensor.count() != 1 || value->tensor.rank() > other->tensor.rank()) {
    return std::nullopt;
  }
  return value->tensor.As<const float>()[0];
}

std::optional<Dims> Permutation(const Node& transpose) {
  if (!transpose.output()->tensor.has_rank()) return std::nullopt;
  return ResolvePermutation(transpose.attributes().Ints("perm"), transpose.output()->tensor.rank());
}

Dims WantedShape(const Node& reshape) {
  Dims shape = reshape.output()->shape();
  const Tensor& target = reshape.input(1)->tensor;
  for (size_t axis = 0; target.data() != nullptr && axis < shape.size(); ++axis) {
    const int64_t size = target.As<const int64_t>()[axis];
    if (!IsKnown(size) && size != kUnknown) shape[axis] = size;
  }
  return shape;
}

bool HasOneFreeSize(Shape shape) {
  return std::ranges::count_if(shape, [](int64_t size) { return size <= 0; }) <= 1;
}

bool UnfoldsAsWanted(const Node& unfold, Shape wanted) {
  // The input has three axes. So a zero on a later one fails, and a zero on the first copies the
  // count of matrices, which is then zero too.
  return SameShape(unfold.output()->shape(), wanted) || HasOneFreeSize(wanted) ||
         (wanted.size() > 3 && wanted[1] > 0 && wanted[2] > 0);
}

const Node* FoldBefore(const Node& unfold) {
  const Node* transpose = MadeBy(unfold.input(0), "Transpose");
  if (transpose == nullptr || !SameShape(Permutation(*transpose).value_or(Dims()), Dims{0, 2, 1})) {
    return nullptr;
  }
  return MadeBy(transpose->input(0), "Reshape");
}

}  // namespace tenon::core
