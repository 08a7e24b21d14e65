// What the rewrites that lower matrix products and embeddings share.

#pragma once

#include <utility>

#include "core/compiler/rewrites/match.h"

namespace tenon::core {

// The positions of these inputs in a lowered product.
inline constexpr size_t kBiasOfProduct = 2;
inline constexpr size_t kResidualOfProduct = 3;

// Whether a value is a constant with one element for each column of a matrix product.
inline bool IsBiasFor(const Value* bias, const Value* product) {
  return bias->is_constant() && bias->tensor.rank() >= 1 &&
         bias->tensor.rank() <= product->tensor.rank() &&
         bias->tensor.count() == bias->shape().back() &&
         bias->shape().back() == product->shape().back();
}

// Whether a node is a MatMul, or a Gemm that does no more than transpose B and add a bias.
inline bool IsPlainProduct(const Node& node) {
  if (!node.Is("Gemm")) return true;
  const Attributes attributes = node.attributes();
  const Value* bias = node.input(kBiasOfProduct);
  return !attributes.Flag("transA") && attributes.Float("alpha") == 1 &&
         node.output()->tensor.has_rank() &&
         (bias == nullptr || (attributes.Float("beta") == 1 && IsBiasFor(bias, node.output())));
}

// The patch for a draft whose kernel computes float32. If its output has a 16-bit type, a Cast
// follows. There is no patch for other types.
inline Proposal InFloat32(Model& model, Node node) {
  Value* result = node.output();
  if (result->type() == kFloat32) return Patch::Of(std::move(node));
  if (result->type() != kFloat16 && result->type() != kBfloat16) return std::nullopt;
  node.outputs = {model.NewValue(Text(result->name, "/wide"), result->tensor)};
  node.output()->tensor.set_type(kFloat32);
  Node cast("Cast", kLatestOpset, node.outputs, {result});
  cast.name = node.name;
  cast.provider = node.provider;
  cast.attribute_list.SetInt("to", result->type());
  return Patch{{std::move(node), std::move(cast)}};
}

}  // namespace tenon::core
