// Translates the elementwise operators of two or more tensors that broadcast together.

#include <string_view>
#include <utility>

#include "providers/dnnl/kernels.h"
#include "providers/dnnl/plan/pointwise.h"
#include "providers/dnnl/primitives/exact.h"

namespace tenon::onednn {
namespace {

using enum dnnl::algorithm;

Result Operand(Node& node, size_t index) { return node.Take(index, node.output(0).shape()); }

Result Combine(Builder& builder, algorithm kind, Result a, Result b) {
  Tensor operand = builder.Finish(std::move(b));
  return Apply(builder, std::move(a), {.kind = kind, .operand = std::move(operand)});
}

// Whether `a` should be the first operand of a commutative operator. oneDNN broadcasts only the
// second operand, and only the first can absorb the operator as a post-op.
bool IsBetterFirst(const Result& a, const Result& b) {
  const auto merit = [](const Result& result) {
    const auto* operation = std::get_if<Operation>(&result);
    const auto* tensor = std::get_if<Tensor>(&result);
    return std::tuple(ElementCount(ShapeOf(result)),
                      operation != nullptr && operation->post_op_support != PostOps::kNone,
                      tensor == nullptr || !IsPlain(tensor->layout));
  };
  return merit(a) > merit(b);
}

}  // namespace

Result TranslateCommutative(Node& node) {
  const std::string_view op = node.op();
  const algorithm kind = op == "Mul" ? binary_mul : binary_add;
  Result result = Operand(node, 0);
  for (size_t i = 1; i < node.input_count(); ++i) {
    Result next = Operand(node, i);
    if (IsBetterFirst(next, result)) std::swap(next, result);
    result = Combine(node.builder(), kind, std::move(result), std::move(next));
  }
  if (op != "Mean") return result;
  return Apply(node.builder(), std::move(result),
               {eltwise_linear, 1 / static_cast<float>(node.input_count())});
}

// Max and Min run on the host. oneDNN's versions drop a NaN, and checking the data for NaN would
// take as long as the operator itself.
Result TranslateExtremum(Node& node) {
  Builder& builder = node.builder();
  const Combination kind = node.op() == "Max" ? Combination::kMax : Combination::kMin;
  Tensor result = builder.Finish(Operand(node, 0));
  for (size_t i = 1; i < node.input_count(); ++i) {
    Tensor next = builder.Finish(Operand(node, i));
    if (IsBetterFirst(next, result)) std::swap(next, result);
    result = CombineOnHost(builder, kind, result, next);
  }
  return result;
}

Result TranslateOrdered(Node& node) {
  Result a = Operand(node, 0);
  return Combine(node.builder(), node.op() == "Sub" ? binary_sub : binary_div, std::move(a),
                 Operand(node, 1));
}

// oneDNN computes "greater" as "not less or equal", which is true for a NaN. So Greater and
// GreaterOrEqual become Less and LessOrEqual with swapped operands.
Result TranslateComparison(Node& node) {
  Builder& builder = node.builder();
  const std::string_view op = node.op();
  Tensor a = builder.Finish(Operand(node, 0));
  Tensor b = builder.Finish(Operand(node, 1));
  if (op.starts_with("Greater")) std::swap(a, b);
  const algorithm kind = op == "Equal" ? binary_eq : op.ends_with("Equal") ? binary_le : binary_lt;
  return Binary(builder, kind, a, b, DataType::u8);
}

Result TranslatePRelu(Node& node) {
  Builder& builder = node.builder();
  if (const std::optional<float> slope = node.Scalar(1)) {
    return LeakyRelu(builder, node.Take(0), *slope);
  }
  const Tensor x = node.Input(0, node.input(1).shape());
  const Tensor slopes = node.Input(1, x.shape());
  if (!builder.AssumeSafe(slopes) || !builder.AssumeSafe(x)) {
    return CombineOnHost(builder, Combination::kPRelu, x, slopes);
  }
  return Broadcasting(builder, x, slopes, DNNL_ARG_WEIGHTS, x.type(), [](Request& request) {
    return dnnl::prelu_forward::primitive_desc(request.engine, kInference, request[0], request[1],
                                               request[0], request.attributes);
  });
}

}  // namespace tenon::onednn
