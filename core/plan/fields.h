// The fields of each struct in a saved plan. The writer and the reader both go through these lists,
// so they cannot disagree. `visit` is called with each field.

#pragma once

#include "core/plan/plan.h"
#include "core/plan/recipe.h"

namespace tenon::core {

// The size of the signature, the checksum and the length.
inline constexpr size_t kPlanHeaderSize = 24;

// A const struct for the writer, or a plain one for the reader.
template <class Given, class Struct>
concept Is = std::is_same_v<std::remove_const_t<Given>, Struct>;

void VisitFields(Is<PlanSetting> auto& setting, auto& visit) {
  visit(setting.kind, setting.name, setting.text, setting.numbers);
}

void VisitFields(Is<Recipe> auto& recipe, auto& visit) {
  visit(recipe.build, recipe.command, recipe.source, recipe.source_checksum, recipe.data_checksum,
        recipe.settings);
}

void VisitFields(Is<Interface::Entries::value_type> auto& entry, auto& visit) {
  visit(entry.first, entry.second);
}

void VisitFields(Is<Port> auto& port, auto& visit) {
  visit(port.name, port.declared, port.dim_names, port.key_type, port.fallback, port.device);
}

void VisitFields(Is<PlannedValue> auto& value, auto& visit) {
  visit(value.name, value.tensor, value.device, value.result);
}

void VisitFields(Is<PreparedEntry> auto& entry, auto& visit) { visit(entry.name, entry.bytes); }

// A step's refusals and the plan's fusions only explain what the compiler did, and are not saved.
void VisitFields(Is<Step> auto& step, auto& visit) {
  visit(step.name, step.domain, step.op, step.opset, step.attribute_list, step.own_defaults,
        step.origin, step.provider, step.inputs, step.outputs, step.body, step.branches, step.reads,
        step.releases);
}

void VisitFields(Is<Block> auto& block, auto& visit) {
  visit(block.inputs, block.steps, block.outputs, block.own_outputs, block.declared_outputs);
}

void VisitFields(Is<Plan> auto& plan, auto& visit) {
  visit(plan.inputs, plan.outputs, plan.metadata, plan.properties, plan.values, plan.main,
        plan.prepared);
}

}  // namespace tenon::core
