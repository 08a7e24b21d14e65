#include "op_reduction/analyze_model.h"

#include <cstring>

#include "core/compiler/import/import.h"
#include "core/compiler/passes/infer.h"
#include "core/compiler/passes/left_out.h"
#include "core/compiler/passes/propagate.h"

namespace tenon::reduction {
namespace {

// Whether at least half of a layer's weights are zeros.
bool IsPruned(const core::Node& node) {
  if (!node.Has(core::kHasWeights)) return false;
  const core::Value* weights = node.input(1);
  // The weights may reach the product through nodes that are folded while the model loads.
  while (weights->producer != nullptr &&
         (weights->producer->Is("Cast") || weights->producer->Is("Transpose") ||
          weights->producer->Is("Identity"))) {
    weights = weights->producer->input(0);
  }
  const core::Tensor& tensor = weights->tensor;
  if (!weights->is_constant() || tensor.rank() < 2 ||
      ElementCount(tensor.shape().subspan(2)) != 1 || tensor.count() == 0) {
    return false;
  }
  if (tensor.is_sparse()) return 2 * tensor.items()[0]->count() <= tensor.count();
  const size_t size = tensor.bytes() / tensor.count();
  if (size != 2 && size != 4) return false;
  int64_t zeros = 0;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    uint32_t bits = 0;
    std::memcpy(&bits, static_cast<const char*>(tensor.data()) + i * size, size);
    zeros += bits << (33 - 8 * size) == 0 ? 1 : 0;  // Of either sign.
  }
  return 2 * zeros >= tensor.count();
}

}  // namespace

void AddModel(const std::filesystem::path& path, Config& config) {
  const auto source = core::ModelSource::OfFile(path);
  core::Model model;
  core::ImportModel(source, /*allows_newer_opsets=*/true, model);
  ForEachNode(model.graph, [&](core::Node& node) {
    AssignSchema(model, node, FindSchema(node));
    if (node.Has(core::kComposite)) config.Add({node.domain, node.opset, node.op}, {});
  });
  Link(model.graph);
  Propagate(model, /*providers=*/nullptr, /*rewriter=*/nullptr);
  ForEachNode(model.graph, [&](const core::Node& node) {
    if (FindSchema(node) == nullptr) return;  // The operator is unknown, or is in every build.
    if (IsPruned(node)) config.Add({kTenonDomain, 1, "SparseMatMul"}, {});
    config.Add({node.domain, node.opset, node.op},
               node.Has(core::kRunsOnHost) ? Usage{} : UsageOf(node, node.schema->signature));
  });
}

}  // namespace tenon::reduction
