// An epilogue is the work that a product does on each result before storing it. These rewrites turn
// each convolution, MatMul and Gemm into its lowered form, and then grow that form, one node at a
// time, into activation(product + bias + residual).

#include <algorithm>
#include <utility>

#include "core/compiler/rewrites/match.h"
#include "core/compiler/rewrites/products.h"
#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

// A draft of the matched product that makes the root's output. Nothing if the two nodes have
// different providers, or if the product has its activation already, which must come last.
std::optional<Node> GrownProduct(const Match& match) {
  const Node& product = match.node("product");
  if (product.provider != match.root().provider || product.attributes().Find("activation")) {
    return std::nullopt;
  }
  Node grown = product;
  grown.inputs.resize(std::max(grown.inputs.size(), kResidualOfProduct + 1));
  grown.outputs = match.root().outputs;
  return grown;
}

}  // namespace

Proposal LowerConv(const Match& match) { return Patch::Of(Lowered(match.root())); }

Proposal LowerMatMul(const Match& match) {
  const Node& node = match.root();
  if (!node.input(1)->is_constant() || node.input(1)->tensor.rank() != 2 || !IsPlainProduct(node)) {
    return std::nullopt;
  }
  Node lowered = node;
  lowered.SetOperator("tenon.lowered.MatMul", 1);
  lowered.attribute_list = {};
  lowered.attribute_list.SetInt("transB", node.attributes().Flag("transB") ? 1 : 0);
  return Patch::Of(std::move(lowered));
}

// Packing reads B in any order, so a B that the run computes needs no Transpose of its own.
Proposal FuseTransposeIntoMatMul(const Match& match) {
  const Node& swap = match.node("swapped");
  const std::optional<Dims> order = Permutation(swap);
  if (!order || order->size() < 2 || swap.provider != match.root().provider) return std::nullopt;
  Dims last_two = FirstAxes(order->size());
  std::swap(last_two.back(), last_two[order->size() - 2]);
  if (!SameShape(*order, last_two)) return std::nullopt;
  Node product = match.root();
  product.SetOperator("tenon.lowered.TransposedMatMul", 1);
  product.inputs[1] = match["b"];
  return Patch::Of(std::move(product), {&swap});
}

Proposal FuseSumIntoProduct(const Match& match) {
  std::optional<Node> grown = GrownProduct(match);
  if (!grown || grown->input(kResidualOfProduct) != nullptr || match.root().inputs.size() != 2) {
    return std::nullopt;
  }
  Value* addend = match["addend"];
  const Value* product = match["product"];
  if (!grown->Has(kWindow) && grown->input(kBiasOfProduct) == nullptr &&
      IsBiasFor(addend, product)) {
    grown->inputs[kBiasOfProduct] = addend;
  } else if (product->tensor.has_rank() && addend->tensor.rank() == product->tensor.rank() &&
             MayEqual(addend->shape(), product->shape())) {
    grown->inputs[kResidualOfProduct] = addend;
  } else {
    return std::nullopt;
  }
  return Patch::Of(*std::move(grown), {product->producer});
}

// Any function of one element is offered to the provider, under its own name and with its own
// attributes and defaults. Clip's bounds become attributes too.
Proposal FuseActivationIntoProduct(const Match& match) {
  const Node& activation = match.root();
  if (!activation.domain.empty() || activation.output()->type() != match["product"]->type() ||
      (activation.inputs.size() != 1 && !activation.Has(kClamps))) {
    return std::nullopt;
  }
  std::optional<Node> grown = GrownProduct(match);
  if (!grown) return std::nullopt;
  grown->attribute_list.SetString("activation", activation.op);
  grown->attribute_list.SetAll(activation.attribute_list.abi());
  for (const Node* node : {&match.node("product"), &activation}) {
    grown->own_defaults.SetAll(node->Defaults(node->schema));
  }
  for (const size_t i : {1, 2}) {
    const Value* bound = activation.input(i);
    if (bound == nullptr) continue;
    if (!bound->is_constant() || bound->tensor.count() != 1) return std::nullopt;
    grown->attribute_list.Set(i == 1 ? "min" : "max", bound->tensor);
  }
  return Patch::Of(*std::move(grown), {&match.node("product")});
}

}  // namespace tenon::core
