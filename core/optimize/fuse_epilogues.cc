// Grows each convolution, MatMul and Gemm into activation(product + bias + residual), one node at a
// time.

#include <optional>
#include <utility>

#include "core/ops/rule.h"
#include "core/optimize/rewrites.h"

namespace tenon::core {
namespace {

constexpr size_t kBias = 2;
constexpr size_t kResidual = 3;

bool IsConstantMatrix(const Value* value) {
  return value->is_constant() && value->tensor.rank() == 2;
}

bool IsBiasFor(const Value* bias, const Value* product) {
  return bias->is_constant() && bias->tensor.rank() >= 1 &&
         bias->tensor.rank() <= product->tensor.rank() &&
         bias->tensor.count() == bias->shape().back() &&
         bias->shape().back() == product->shape().back();
}

std::optional<Node> LowerProduct(const Node& node) {
  if (node.Is("Conv") || node.Is("ConvTranspose")) return Lowered(node);
  if (!(node.Is("MatMul") || node.Is("Gemm")) || !IsConstantMatrix(node.input(1))) return {};
  const Attributes attributes = node.attributes();
  if (attributes.Flag("transA") || attributes.Float("alpha", 1) != 1) return {};
  if (node.Is("Gemm") && !node.output()->tensor.has_rank()) return {};
  if (const Value* bias = node.input(kBias)) {
    if (attributes.Float("beta", 1) != 1 || !IsBiasFor(bias, node.output())) return {};
  }
  Node linear = node;
  linear.op = "MatMul";
  linear.attribute_list = {};
  linear.attribute_list.SetInt("transB", node.Is("Gemm") ? attributes.Int("transB", 0) : 0);
  return Lowered(std::move(linear));
}

// The lowered product that makes input `side` of `node`, if it could also do the node's work.
std::optional<Node> OpenProduct(const Node& node, size_t side) {
  const Node* product = node.input(side)->local_producer();
  if (product == nullptr || node.input(side)->readers != 1 || product->domain != kLoweredDomain ||
      product->provider != node.provider || product->attributes().Find("activation") ||
      (!product->op.starts_with("Conv") && product->op != "MatMul")) {
    return {};
  }
  Node grown = *product;
  grown.inputs.resize(kResidual + 1);
  grown.outputs = node.outputs;
  return grown;
}

std::optional<Node> AbsorbSum(const Node& sum, size_t side) {
  std::optional<Node> product = OpenProduct(sum, side);
  if (!product || product->input(kResidual) != nullptr) return {};
  Value* addend = sum.input(1 - side);
  const Value* result = sum.input(side);
  if (product->op == "MatMul" && product->input(kBias) == nullptr && IsBiasFor(addend, result)) {
    product->inputs[kBias] = addend;
  } else if (result->tensor.has_rank() && addend->tensor.rank() == result->tensor.rank() &&
             MayEqual(addend->shape(), result->shape())) {
    product->inputs[kResidual] = addend;
  } else {
    return {};
  }
  return product;
}

// Any function of one element is offered, under its own name and with its own attributes.
std::optional<Node> AbsorbActivation(const Node& activation) {
  if (activation.rule->trait != Trait::kElementwise ||
      activation.output()->type() != activation.input(0)->type() ||
      (activation.inputs.size() != 1 && !activation.Is("Clip"))) {
    return {};
  }
  std::optional<Node> product = OpenProduct(activation, 0);
  if (!product) return {};
  product->attribute_list.SetString("activation", activation.op);
  for (const char* name : {"alpha", "beta", "gamma", "approximate", "min", "max"}) {
    product->attribute_list.CopyFrom(activation.attribute_list, name);
  }
  for (const size_t i : {1, 2}) {
    const Value* bound = activation.input(i);
    if (bound == nullptr) continue;
    if (!bound->is_constant() || bound->tensor.count() != 1) return {};
    product->attribute_list.Set(i == 1 ? "min" : "max", bound->tensor);
  }
  return product;
}

}  // namespace

void FuseEpilogues(Model& model, Acceptance accepts) {
  ForEachNode(model.graph, [&](Node& node) {
    if (node.provider == nullptr || !node.domain.empty()) return;
    const auto adopt = [&](std::optional<Node> lowered) {
      if (!lowered || lowered->rule == nullptr || !accepts(*lowered)) return false;
      if (lowered->op != node.op && !node.Is("Gemm")) {
        model.Record(Text(node.op, " into ", lowered->op), node);
      }
      node = *std::move(lowered);
      return true;
    };
    if (node.Is("Add") || (node.Is("Sum") && node.inputs.size() == 2)) {
      if (!adopt(AbsorbSum(node, 0))) adopt(AbsorbSum(node, 1));
    } else if (!adopt(LowerProduct(node))) {
      adopt(AbsorbActivation(node));
    }
  });
  model.Sweep();
}

}  // namespace tenon::core
