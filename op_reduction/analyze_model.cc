#include "op_reduction/analyze_model.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "core/compiler/import/import.h"
#include "core/compiler/passes/infer.h"
#include "core/compiler/passes/left_out.h"
#include "core/compiler/passes/propagate.h"

namespace tenon::reduction {
namespace {

// Weights may reach their operator through nodes that are folded while the model loads.
const core::Value* Origin(const core::Value* weights) {
  while (weights->producer != nullptr &&
         (weights->producer->Is("Cast") || weights->producer->Is("Transpose") ||
          weights->producer->Is("Identity"))) {
    weights = weights->producer->input(0);
  }
  return weights;
}

// The 16-bit type in which the CPU provider would keep a node's weights or its embedding table.
TypeSet HalvesOf(const core::Node& node) {
  constexpr int64_t kLeastElements = 4096;
  if (!node.Has(core::kHasWeights) && !node.Is("Gather")) return {};
  const core::Value* weights = Origin(node.input(node.Is("Gather") ? 0 : 1));
  const core::Tensor& tensor = weights->tensor;
  if (!weights->is_constant() || tensor.is_sparse() || tensor.count() < kLeastElements) return {};
  if (tensor.type() != kFloat32) return TypeSet{tensor.type()} & TypeSet{kFloat16, kBfloat16};
  bool is_bfloat16 = true;
  bool is_float16 = true;
  for (int64_t i = 0; i < tensor.count() && (is_bfloat16 || is_float16); ++i) {
    float weight = 0;
    std::memcpy(&weight, static_cast<const char*>(tensor.data()) + i * sizeof weight,
                sizeof weight);
    const auto bits = std::bit_cast<uint32_t>(weight);
    is_bfloat16 = is_bfloat16 && (bits & 0xffff) == 0;
    is_float16 = is_float16 && (bits & 0x1fff) == 0 && std::abs(weight) <= LargestFinite(kFloat16);
  }
  return is_bfloat16 ? TypeSet{kBfloat16} : is_float16 ? TypeSet{kFloat16} : TypeSet{};
}

// Whether at least half of a layer's weights are zeros.
bool IsPruned(const core::Node& node) {
  if (!node.Has(core::kHasWeights)) return false;
  const core::Value* weights = Origin(node.input(1));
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
    Usage usage = node.Has(core::kRunsOnHost) ? Usage{} : UsageOf(node, node.schema->signature);
    usage.types.data = usage.types.data | HalvesOf(node);
    config.Add({node.domain, node.opset, node.op}, usage);
  });
}

}  // namespace tenon::reduction
