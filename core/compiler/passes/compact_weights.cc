#include "core/compiler/passes/compact_weights.h"

#include <algorithm>
#include <utility>

namespace tenon::core {
namespace {

// The route from decoded weights to a reader. The rewrites in encoded_weights.cc absorb at most one
// Reshape, then at most one Transpose, and the Casts of a graph of 16-bit floats.
struct WeightRoute {
  const Graph* graph;
  bool is_matrix;
  // GGUF's blocks run along rows, and a product is fast only if it sums along them.
  bool has_row_blocks = false;
  bool may_reshape = has_row_blocks;
  bool is_transposed = false;
  int casts = 0;
};

bool OnlyServesAsWeights(const Value& value, const WeightRoute& route);

bool ServesAsWeights(const Use& use, WeightRoute route) {
  if (use.node == nullptr || use.graph != route.graph) return false;
  const Node& reader = *use.node;
  const Attributes attributes = reader.attributes();
  const bool sums_along_rows = route.is_transposed != attributes.Flag("transB");
  if (reader.Has(kHasWeights) && route.has_row_blocks && !sums_along_rows) return false;
  if (reader.Is("MatMul")) return use.index == 1 && route.is_matrix;
  if (reader.Is("Gemm")) {
    return use.index == 1 && !attributes.Flag("transA") && attributes.Float("alpha", 1) == 1 &&
           attributes.Float("beta", 1) == 1;
  }
  if (use.index != 0 || reader.output() == nullptr) return false;
  if (reader.Is("Gather")) return !route.is_transposed && attributes.Int("axis", 0) == 0;
  if (reader.Is("Cast") && route.casts++ == 0) {
    const int64_t type = attributes.Int("to", kUndefined);
    if (type != kFloat32 && type != kFloat16 && type != kBfloat16) return false;
  } else if (reader.Is("Reshape") && std::exchange(route.may_reshape, false)) {
    // The target may not have been folded yet, and is then taken to be that of a matrix.
    const Value* target = reader.input(1);
    route.is_matrix = target == nullptr || !target->is_constant() || target->tensor.count() == 2;
  } else if (reader.Is("Transpose") && !std::exchange(route.is_transposed, true)) {
    route.may_reshape = false;
  } else {
    return false;
  }
  return OnlyServesAsWeights(*reader.output(), route);
}

bool OnlyServesAsWeights(const Value& value, const WeightRoute& route) {
  return std::ranges::all_of(value.uses,
                             [&](const Use& use) { return ServesAsWeights(use, route); });
}

}  // namespace

bool OnlyWidensWeights(const Node& cast) {
  const Value& input = *cast.input(0);
  const auto is_weights = [](const Use& use) {
    return use.node != nullptr && use.node->schema != nullptr &&
           TakesNarrowWeights(use.node->schema->properties, use.index);
  };
  return input.is_constant() && (input.type() == kFloat16 || input.type() == kBfloat16) &&
         input.tensor.rank() >= 2 && cast.output()->type() == kFloat32 &&
         std::ranges::all_of(cast.output()->uses, is_weights);
}

bool ExpandsPackedWeights(const Node& node) {
  const Value* result = node.output();
  if (result == nullptr || !result->tensor.has_size()) return false;
  const WeightRoute route = {node.graph, result->tensor.rank() == 2, node.Is("DequantizePacked")};
  if (node.Is("DequantizePacked")) {
    return result->type() == kFloat32 && OnlyServesAsWeights(*result, route);
  }
  return node.Is("Unpack") && std::ranges::all_of(result->uses, [&](const Use& use) {
           return use.node != nullptr && use.graph == node.graph && use.index == 0 &&
                  use.node->Is("DequantizeLinear") && use.node->output() != nullptr &&
                  OnlyServesAsWeights(*use.node->output(), route);
         });
}

}  // namespace tenon::core
