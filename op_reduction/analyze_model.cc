#include "op_reduction/analyze_model.h"

#include "core/import/import.h"
#include "core/ops/infer.h"
#include "core/ops/left_out.h"
#include "core/ops/rule.h"
#include "core/optimize/simplify.h"

namespace tenon::reduction {

void AddModel(const std::filesystem::path& path, Config& config) {
  const auto file = std::make_shared<const core::MappedFile>(path);
  core::Model model;
  core::ImportModel({file->bytes(), file, path.parent_path()}, model);
  ForEachNode(model.graph, [&](core::Node& node) {
    AssignRule(model, node);
    if (node.rule != nullptr && node.rule->trait == core::Trait::kComposite) {
      config.Add({node.domain, node.opset, node.op}, {});
    }
  });
  core::Analyze(model, [](const core::Node&) { return true; });
  ForEachNode(model.graph, [&](const core::Node& node) {
    if (node.rule == nullptr) return;
    config.Add({node.domain, node.opset, node.op},
               node.rule->runs_on_host() ? Usage{} : UsageOf(node, node.rule->signature));
  });
}

}  // namespace tenon::reduction
