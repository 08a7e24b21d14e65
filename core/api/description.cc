#include "core/api/description.h"

namespace tenon::core {
namespace {

std::vector<TenonEntry> DescribeEntries(const Interface::Entries& entries) {
  std::vector<TenonEntry> result;
  for (const auto& [key, value] : entries) result.push_back({key.c_str(), value.c_str()});
  return result;
}

}  // namespace

Description::Description(const Program& program) : program_(program), plan_(program.plan()) {
  metadata = DescribeEntries(plan_.metadata);
  properties = DescribeEntries(plan_.properties);
  for (const Port& port : plan_.inputs) inputs.push_back(Describe(port, port.declared));
  for (size_t i = 0; i < plan_.outputs.size(); ++i) {
    outputs.push_back(Describe(plan_.outputs[i], plan_.values[plan_.main.outputs[i]].tensor));
  }
  AddSteps(program.main(), 0);
  for (const auto& [rewrite, node, refusal] : plan_.fusions) {
    fusions.push_back({rewrite.c_str(), node.c_str(), refusal.c_str()});
  }
}

// An inferred size is certain. The model's declaration is only a hint, which fills in the others.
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

TenonTensors Description::Describe(const std::vector<ValueId>& values) {
  std::vector<const TenonTensor*>& tensors = operands_.emplace_back();
  for (const ValueId value : values) {
    tensors.push_back(value != kNoValue ? TensorOf(value).abi() : nullptr);
  }
  return {tensors.data(), tensors.size()};
}

// The plan's tensors have no data. A constant's slot does, but on a device that is only a handle.
const Tensor& Description::TensorOf(ValueId value) const {
  const PlannedValue& planned = plan_.values[value];
  return planned.device == kHost ? program_.initial_slots()[value] : planned.tensor;
}

void Description::AddSteps(const PreparedBlock& block, int depth) {
  graphs_.push_back({Describe(block.block->inputs), Describe(block.block->outputs)});
  const TenonOperands* graph = &graphs_.back();
  for (const PreparedStep& prepared : block.steps) {
    const char* provider = prepared.provider != nullptr ? prepared.provider->name() : "";
    AddStep(*prepared.step, depth, provider, prepared.kernel.note());
    operands.back().graph = graph;
    for (const Step& part : prepared.step->body) AddStep(part, depth + 1, provider, "");
    for (const PreparedBlock& branch : prepared.branches) AddSteps(branch, depth + 1);
  }
}

void Description::AddStep(const Step& step, int depth, const char* provider, const char* note) {
  std::vector<TenonEntry>& refusals = refusals_.emplace_back();
  for (const auto& [decliner, reason] : step.refusals) {
    refusals.push_back({decliner.c_str(), reason.c_str()});
  }
  const bool goes_by_output =
      step.name.empty() && !step.outputs.empty() && step.outputs[0] != kNoValue;
  steps.push_back(
      {.size = sizeof(TenonStep),
       .depth = depth,
       .name = (goes_by_output ? plan_.values[step.outputs[0]].name : step.name).c_str(),
       .domain = step.domain.c_str(),
       .op = step.op.c_str(),
       .provider = provider,
       .refusals = refusals.data(),
       .refusal_count = refusals.size(),
       .note = note});
  operands.push_back({Describe(step.inputs), Describe(step.outputs), step.attribute_list.abi()});
}

}  // namespace tenon::core
