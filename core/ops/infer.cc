#include "core/ops/infer.h"

#include <algorithm>

#include "core/ops/hosted.h"
#include "core/ops/left_out.h"
#include "core/ops/rule.h"
#include "core/ops/signature.h"

namespace tenon::core {
namespace {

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

void AssignRule(Model& model, Node& node, const Rule* providers_own) {
  node.rule = FindRule(node);
  if (providers_own != nullptr && (node.rule == nullptr || node.rule->trait == Trait::kComposite)) {
    node.rule = providers_own;
    return;
  }
  // A later opset changes few operators, and mostly by adding attributes, inputs or types.
  const int imported = node.opset;
  if (node.rule == nullptr && imported > kLatestOpset) {
    node.opset = kLatestOpset;
    node.rule = FindRule(node);
    if (node.rule == nullptr) node.opset = imported;
  }
  if (node.rule == nullptr || node.domain.starts_with(kTenonDomain)) return;
  const TenonTensors attributes = node.attribute_list.abi();
  for (const TenonTensor* attribute : std::span(attributes.items, attributes.count)) {
    const std::string_view name = attribute->name;
    if (name.starts_with("__") || HasAttribute(node, name)) continue;
    if (imported <= kLatestOpset && node.domain != kMicrosoftDomain) {
      Fail(TENON_INVALID_MODEL, node.Label(), ": it has no attribute \"", name, "\"");
    }
    model.unsupported.push_back(
        Text(node.QualifiedOp(), ", opset ", imported, ", with the attribute \"", name, "\""));
  }
}

void Infer(Model& model, Node& node, bool in_branch, const BodyPass* pass) {
  for (Value* output : node.outputs) {
    if (output != nullptr) output->tensor.ForgetShape();
  }
  if (node.rule == nullptr) return AtNode(node, [&] { InferLeftOut(node); });
  AtNode(node, [&] {
    if (!node.rule->signature.empty()) ApplySignature(node, node.rule->signature);
    if (node.rule->trait == Trait::kComposite) return;
    if (node.rule->trait == Trait::kHosted) return node.rule->infer(HostedLoad(model, node, pass));
    Require(node.branches.empty(), "it takes no graph as an attribute");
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
