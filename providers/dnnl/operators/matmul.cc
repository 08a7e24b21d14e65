// Translates MatMul and Gemm.

#include <utility>

#include "providers/dnnl/kernels.h"
#include "providers/dnnl/plan/pointwise.h"
#include "providers/dnnl/primitives/products.h"

namespace tenon::onednn {
namespace {

// A hint for guessing the second operand's shape on trial, derived from the first operand.
Dims RightShapeHint(const Node& node) {
  const Shape a = node.input(0).shape();
  const Attributes attributes = node.attributes();
  const bool is_gemm = node.op() == "Gemm";
  const int64_t depth = is_gemm && attributes.Flag("transA") ? a[0] : a.back();
  if (node.input(1).rank() == 1 || (is_gemm && attributes.Flag("transB"))) return {depth};
  Dims hint = BatchAxes(a);
  hint.append(Dims{depth, kUnknown});
  return hint;
}

Result Scaled(Builder& builder, Result x, float factor) {
  return factor == 1 ? x : Apply(builder, std::move(x), {algorithm::eltwise_linear, factor});
}

}  // namespace

Result TranslateMatMul(Node& node) {
  const Tensor b = node.Weights(RightShapeHint(node), [&](const Tensor& stored) {
    return ArrangeRightOperand(node, stored);
  });
  return Multiply(node.builder(), LeftOperand(node, b), b);
}

Result TranslateGemm(Node& node) {
  Builder& builder = node.builder();
  Result product = Scaled(builder, TranslateMatMul(node), node.attributes().Float("alpha"));
  const float beta = node.attributes().Float("beta");
  if (!node.input(2) || beta == 0) return product;
  Tensor c = builder.Finish(Scaled(builder, node.Take(2, ShapeOf(product)), beta));
  return Apply(builder, std::move(product),
               {.kind = algorithm::binary_add, .operand = std::move(c)});
}

}  // namespace tenon::onednn
