#include "core/api/description.h"

#include "core/runtime/provider.h"

namespace tenon::core {
namespace {

std::vector<TenonEntry> Describe(const Entries& entries) {
  std::vector<TenonEntry> result;
  for (const auto& [key, value] : entries) result.push_back({key.c_str(), value.c_str()});
  return result;
}

}  // namespace

Description::Description(const Model& model)
    : metadata(core::Describe(model.metadata)), properties(core::Describe(model.properties)) {
  for (const Port& port : model.inputs) inputs.push_back(Describe(port, port.declared));
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    outputs.push_back(Describe(model.outputs[i], model.graph.outputs[i]->tensor));
  }
  AddSteps(model.graph, 0);
  for (const auto& [name, node, refusal] : model.fusions) {
    fusions.push_back({name.c_str(), node.c_str(), refusal.c_str()});
  }
}

// What was inferred is certain. The declaration is a hint that fills in the rest.
TenonPort Description::Describe(const Port& port, const Tensor& inferred) {
  const Tensor& best = inferred.has_rank() ? inferred : port.declared;
  const bool agree = port.declared.has_rank() && port.declared.rank() == best.rank();
  Dims& dims = dims_.emplace_back(best.shape());
  std::vector<const char*>& names = dim_names_.emplace_back(dims.size(), "");
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (!IsKnown(dims[axis]) && agree) dims[axis] = port.declared.shape()[axis];
    if (!IsKnown(dims[axis])) dims[axis] = -1;
    if (agree) names[axis] = port.dim_names[axis].c_str();
  }
  return {.size = sizeof(TenonPort),
          .type = inferred.type(),
          .name = port.name.c_str(),
          .rank = best.abi()->rank,
          .dims = dims.data(),
          .dim_names = names.data(),
          .has_default = port.has_default() ? 1 : 0,
          .kind = inferred.kind(),
          .is_optional = inferred.is_optional() ? 1 : 0,
          .key_type = port.key_type};
}

TenonTensors Description::Describe(const std::vector<Value*>& values) {
  std::vector<const TenonTensor*>& tensors = operands_.emplace_back();
  for (const Value* value : values) {
    tensors.push_back(value != nullptr ? value->tensor.abi() : nullptr);
  }
  return {tensors.data(), tensors.size()};
}

void Description::AddSteps(const Graph& graph, int depth) {
  for (const Node& node : graph.nodes) {
    AddStep(node, depth);
    for (const Node& part : node.parts) AddStep(part, depth + 1);
    for (const Graph& branch : node.branches) AddSteps(branch, depth + 1);
  }
}

void Description::AddStep(const Node& node, int depth) {
  std::vector<TenonEntry>& refusals = refusals_.emplace_back();
  for (const auto& [provider, reason] : node.refusals) {
    refusals.push_back({provider.c_str(), reason.c_str()});
  }
  steps.push_back({.size = sizeof(TenonStep),
                   .depth = depth,
                   .name = node.Name().c_str(),
                   .domain = node.domain.c_str(),
                   .op = node.op.c_str(),
                   .provider = node.provider != nullptr ? node.provider->name() : "",
                   .refusals = refusals.data(),
                   .refusal_count = refusals.size(),
                   .note = node.note.c_str()});
  operands.push_back({Describe(node.inputs), Describe(node.outputs)});
}

}  // namespace tenon::core
