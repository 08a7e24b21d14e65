#include "op_reduction/analyze_plan.h"

#include <algorithm>
#include <fstream>

#include "core/plan/plan_file.h"
#include "op_reduction/catalog.h"

namespace tenon::reduction {
namespace {

void AddOperator(Config& config, const Key& key, Types types = {}) {
  if (const Operator* entry = FindOperator(key)) config.Add(key, {entry->signature, types});
}

void AddStep(core::Plan& plan, const core::Step& step, Config& config) {
  for (const core::Step& part : step.body) AddStep(plan, part, config);
  for (const core::Block& branch : step.branches) {
    for (const core::Step& inner : branch.steps) AddStep(plan, inner, config);
  }
  // A quantized group has the record of its centre.
  const bool is_group = step.domain == kQuantizedDomain;
  const Key key = {is_group ? kOnnxDomain : step.domain, step.opset, step.op};
  const Operator* entry = FindOperator(key);
  if (entry == nullptr) return;  // Every build has it, or a provider defines it.

  std::vector<core::Tensor*> operands;
  for (const auto* list : {&step.inputs, &step.outputs}) {
    for (const core::ValueId id : *list) {
      operands.push_back(id != core::kNoValue ? &plan.values[id].tensor : nullptr);
    }
  }
  const core::BoundNode node(step, nullptr, operands, step.inputs.size());
  const auto types = [&](core::Role role) {
    const ElementType type = node.TypeInRole(entry->signature, role);
    return type == kUndefined || !entry->needs_kernel() ? kEveryType : TypeSet{type};
  };
  AddOperator(config, key, {types(core::Role::kData), types(core::Role::kSecond)});
  if (is_group) AddOperator(config, {kOnnxDomain, kLatestOpset, "QuantizeLinear"}, {{kFloat32}});

  // A build has an encoding of weights if it has the operator of that name.
  const std::string encoding(node.view().attributes().String("encoding", ""));
  if (step.domain != kLoweredDomain || encoding.empty()) return;
  AddOperator(config, {kOnnxDomain, kLatestOpset, encoding});
  AddOperator(config, {kMicrosoftDomain, 1, encoding});
}

// The CPU provider keeps these formats for the entries that a model's config has for them.
void AddFormats(const core::Plan& plan, Config& config) {
  for (const core::PreparedEntry& entry : plan.prepared) {
    if (!entry.name.starts_with("cpu ")) continue;
    if (entry.name.ends_with(" halves")) {
      AddOperator(config, {kOnnxDomain, kLatestOpset, "Gather"}, {{kFloat16, kBfloat16}});
    }
    if (entry.name.ends_with(" offsets")) AddOperator(config, {kTenonDomain, 1, "SparseMatMul"});
  }
}

void AddSettings(const core::Recipe& recipe, PlanNeeds& needs) {
  std::string_view provider;
  for (const core::PlanSetting& setting : recipe.settings) {
    if (setting.kind == core::PlanSetting::kChoice) {
      needs.providers.emplace(provider = setting.name);
    }
    if (provider != "cpu") continue;
    if (setting.kind == core::PlanSetting::kTarget && setting.name == "isa") {
      needs.isas.insert(setting.text.starts_with("avx") ? setting.text : "baseline");
    }
    if (setting.name == "math" && setting.text == "int16") needs.has_int16_math = true;
  }
}

}  // namespace

bool IsPlanFile(const std::filesystem::path& path) {
  std::string start(core::kPlanSignature.size(), '\0');
  return is_regular_file(path) &&
         std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)) &&
         start == core::kPlanSignature;
}

void AddPlan(const std::filesystem::path& path, Config& config, PlanNeeds& needs) {
  core::Within([&] { return path.string(); },
               [&] {
                 const auto mapping = std::make_shared<const core::MappedFile>(path);
                 const core::PlanFile file(mapping->bytes(), mapping);
                 Require(file.recipe().build == core::BuildName(), "another build of Tenon made ",
                         "it; this command can make it again: ", file.recipe().command);
                 core::Plan plan = file.ReadPlan();
                 for (const core::Step& step : plan.main.steps) AddStep(plan, step, config);
                 AddFormats(plan, config);
                 AddSettings(file.recipe(), needs);
               });
}

}  // namespace tenon::reduction
