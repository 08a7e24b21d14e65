#include "core/ops/infer.h"

#include <algorithm>

#include "core/ops/left_out.h"
#include "core/ops/rule.h"
#include "core/ops/signature.h"

namespace tenon::core {
namespace {

// An output of an If has what both branches agree on.
void JoinBranches(const Node& node) {
  Require(node.branches.size() == 2, "expected then_branch and else_branch");
  Require(node.inputs.size() == 1 && node.input(0) != nullptr, "expected one input, the condition");
  const ElementType condition = node.input(0)->type();
  Require(condition == kBool || condition == kUndefined, "the condition is ", condition,
          ", not bool");
  for (const Graph& branch : node.branches) {
    Require(branch.inputs.empty(), "a branch may have no inputs");
    Require(branch.outputs.size() == node.outputs.size(), "it has ", node.outputs.size(),
            " outputs, but a branch has ", branch.outputs.size());
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] == nullptr) continue;
    const Tensor& a = node.branches[0].outputs[i]->tensor;
    const Tensor& b = node.branches[1].outputs[i]->tensor;
    Require(a.type() == b.type() || a.type() == kUndefined || b.type() == kUndefined, "output ", i,
            " is ", a.type(), " in one branch and ", b.type(), " in the other");
    node.outputs[i]->tensor.set_type(a.type());
    if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) continue;
    Dims dims = a.shape();
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis] != b.shape()[axis]) dims[axis] = kUnknown;
    }
    node.outputs[i]->tensor.SetShape(dims);
  }
}

// A standard operator shares its rule and kernel with its lowered form, whose attributes it lacks.
void RefuseLoweredAttributes(const Node& node) {
  if (!node.domain.empty()) return;
  const Attributes attributes = node.attributes();
  Require(!attributes.Find("channels_last"), "it has no attribute \"channels_last\"");
  Require(node.op != "Conv" || !attributes.Find("activation"),
          "it has no attribute \"activation\"");
}

void InferShapes(const Node& node, bool in_branch) {
  const auto is_ready = [](const Value* input) {
    return input == nullptr || (input->tensor.has_rank() && input->type() != kUndefined);
  };
  const bool sets_types = node.rule->signature.empty();
  if (!sets_types && !std::ranges::all_of(node.inputs, is_ready)) return;
  const BoundNode bound(node);
  RuleContext context(bound, /*running=*/false);
  try {
    node.rule->shape(context);
  } catch (const Error&) {
    if (!in_branch || sets_types) throw;
    for (Tensor* output : bound.outputs()) {
      if (output != nullptr) output->ForgetShape();
    }
  }
}

}  // namespace

void Infer(Model& model, const Node& node, bool in_branch) {
  if (node.rule == nullptr) return AtNode(node, [&] { InferLeftOut(node); });
  AtNode(node, [&] {
    if (node.rule->trait == Trait::kBranch) return JoinBranches(node);
    Require(node.branches.empty(), "it takes no graph as an attribute");
    RefuseLoweredAttributes(node);
    if (!node.rule->signature.empty()) ApplySignature(node, node.rule->signature);
    InferShapes(node, in_branch);
  });
  for (Value* output : node.outputs) {
    if (output != nullptr) model.NameUnknownDims(output->tensor);
  }
}

void InferForRun(const BoundNode& node) {
  const Rule& rule = *node.node().rule;
  if (rule.trait == Trait::kSubgraph) {
    for (const BoundNode& part : node.body()) AtNode(part.node(), [&] { InferForRun(part); });
    return;
  }
  for (Tensor* output : node.outputs()) {
    if (output != nullptr) output->ForgetShape();
  }
  RuleContext context(node, /*running=*/true);
  rule.shape(context);
  if (rule.trait == Trait::kDataSized || rule.signature.empty()) return;
  for (const Tensor* output : node.outputs()) {
    Require(output == nullptr || output->has_size(), "its inputs give an output no valid shape");
  }
}

Dims Measure(const BoundNode& node) {
  const Shape shape = node.inputs()[0]->shape();
  if (node.node().Is("Size")) return {Product(shape)};
  const auto bound = [&](std::string_view name, int64_t fallback) {
    const int64_t axis = node.node().attributes().Int(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + std::ssize(shape) : axis, 0, std::ssize(shape));
  };
  const int64_t start = bound("start", 0);
  return shape.subspan(start, std::max(bound("end", INT64_MAX), start) - start);
}

Node WithRule(Node node) {
  node.rule = FindRule(node);
  return node;
}

}  // namespace tenon::core
