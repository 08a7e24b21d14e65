// Turns a node whose output is its first input into an Identity.

#include <algorithm>

#include "core/ops/infer.h"
#include "core/ops/rule.h"
#include "core/optimize/rewrites.h"

namespace tenon::core {
namespace {

bool IsInference(const Node& dropout) {
  const Value* training = dropout.input(2);
  return training == nullptr || (training->is_constant() && training->tensor.count() == 1 &&
                                 !training->tensor.As<const bool>()[0]);
}

bool IsNoOp(const Node& node) {
  if (node.input(0) == nullptr || node.output() == nullptr) return false;
  const Tensor& input = node.input(0)->tensor;
  const Tensor& output = node.output()->tensor;
  if (node.Is("Cast") || node.Is("CastLike")) return input.type() == output.type();
  if (node.Is("Concat") || node.Is("Sum")) return node.inputs.size() == 1;
  if (node.Is("Dropout")) {
    return IsInference(node) && (node.output(1) == nullptr || node.output(1)->readers == 0);
  }
  if (node.Is("Transpose")) {
    const std::optional<Dims> order = Permutation(node);
    return order && std::ranges::is_sorted(*order);
  }
  return (node.rule->trait == Trait::kView || node.Is("Expand")) && input.has_rank() &&
         output.has_rank() && SameShape(input.shape(), output.shape());
}

}  // namespace

void DropNoOp(Model& /*model*/, Node& node) {
  if (!IsNoOp(node)) return;
  node = WithRule({.name = node.name,
                   .op = "Identity",
                   .opset = 1,
                   .inputs = {node.input(0)},
                   .outputs = {node.output()}});
}

}  // namespace tenon::core
