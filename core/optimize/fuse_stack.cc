// Recognizes a Concat of Unsqueezes along its own axis, which is how exporters write a stack.

#include <unordered_set>
#include <utility>
#include <vector>

#include "core/graph/bound_node.h"
#include "core/optimize/pattern.h"
#include "core/optimize/rewrites.h"
#include "tenon/geometry.hpp"

namespace tenon::core {
namespace {

// Shapes and scales are vectors, and pads are sometimes built as pairs.
bool MayBeShapeArithmetic(const Tensor& result) {
  return result.rank() <= 1 || (result.type() == kInt64 && result.rank() == 2 &&
                                result.has_size() && result.count() <= int64_t{2} * TENON_MAX_RANK);
}

bool AddsOnly(const Node& unsqueeze, size_t axis, size_t rank) {
  if (unsqueeze.input(1) != nullptr && !unsqueeze.input(1)->is_constant()) return false;
  const Dims axes = NodeView(BoundNode(unsqueeze).abi()).Ints("axes", 1);
  return axes.size() == 1 && ResolveAxis(axes[0], rank) == axis;
}

}  // namespace

void FuseStack(Model& model, Node& node) {
  if (!node.Is("Concat") || MayBeShapeArithmetic(node.output()->tensor)) return;
  const size_t rank = node.output()->tensor.rank();
  const size_t axis = ResolveAxis(node.attributes().Int("axis"), rank);
  Node stack = {.domain = kTenonDomain, .op = "Stack", .opset = 1};
  stack.attribute_list.SetInt("axis", static_cast<int64_t>(axis));
  std::vector<Node*> parts;
  std::unordered_set<const Value*> seen;
  for (const Value* input : node.inputs) {
    Node* unsqueeze = MadeBy(input, "Unsqueeze");
    if (unsqueeze == nullptr || !AddsOnly(*unsqueeze, axis, rank)) return;
    stack.inputs.push_back(unsqueeze->input(0));
    if (seen.insert(input).second) parts.push_back(unsqueeze);
  }
  parts.push_back(&node);
  Replace(model, parts, std::move(stack));
}

}  // namespace tenon::core
