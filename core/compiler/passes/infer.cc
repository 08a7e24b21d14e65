#include "core/compiler/passes/infer.h"

#include <algorithm>
#include <span>

#include "core/compiler/passes/left_out.h"
#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

// One entry for each record; see RowOf.
constexpr void (*kHostedInferences[])(const HostedInference&) = {
#define OPERATOR(...) nullptr,
#define COMPOSITE(...) nullptr,
#define HOSTED(domain, op, first, last, signature, attributes, properties, infer, ...) infer,
#include "kept/contrib_ops/operators.def"
#include "kept/core/schema/operators.def"
#undef OPERATOR
#undef COMPOSITE
#undef HOSTED
};

void InferShapes(const Node& node, bool in_branch) {
  const auto is_ready = [](const Value* input) {
    return input == nullptr || (input->tensor.has_rank() && input->type() != kUndefined);
  };
  const bool sets_types = node.schema->is_custom();
  if (!sets_types && !std::ranges::all_of(node.inputs, is_ready)) return;
  const BoundNode bound = node.Bind();
  ShapeContext context(bound, /*running=*/false);
  try {
    node.schema->shape_rule(context);
  } catch (const Error&) {
    if (!in_branch || sets_types) throw;
    for (Tensor* output : bound.outputs()) {
      if (output != nullptr) output->ForgetShape();
    }
  }
}

}  // namespace

void AssignSchema(Model& model, Node& node, const Schema* schema) {
  node.schema = schema;
  // A later opset changes few operators, and mostly by adding attributes, inputs or types.
  const int imported = node.opset;
  if (node.schema == nullptr && imported > kLatestOpset) {
    node.opset = kLatestOpset;
    node.schema = FindSchema(node);
    if (node.schema == nullptr) node.opset = imported;
  }
  if (node.schema == nullptr || node.schema->is_custom() || node.domain.starts_with(kTenonDomain)) {
    return;
  }
  const TenonTensors attributes = node.attribute_list.abi();
  for (const TenonTensor* attribute : std::span(attributes.items, attributes.count)) {
    const std::string_view name = attribute->name;
    if (name.starts_with("__") || node.schema->HasAttribute(name)) continue;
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
  if (node.schema == nullptr) return AtNode(node, [&] { InferLeftOut(node); });
  AtNode(node, [&] {
    if (!node.schema->is_custom()) ApplySignature(node, node.schema->signature);
    if (node.Has(kComposite)) return;
    if (node.schema == &kByRankSchema) return InferByRank({model, node, pass});
    if (node.Has(kHosted)) return kHostedInferences[RowOf(*node.schema)]({model, node, pass});
    Require(node.branches.empty(), "it takes no graph as an attribute");
    Require(!node.Has(kHasBody), "only the optimizer can make this operator");
    InferShapes(node, in_branch);
  });
  for (Value* output : node.outputs) {
    if (output != nullptr) model.NameUnknownDims(output->tensor);
  }
}

}  // namespace tenon::core
