#include "providers/dnnl/primitives/products.h"

#include <algorithm>
#include <tenon/geometry.hpp>

namespace tenon::onednn {
namespace {

using LayoutPolicy = Argument::LayoutPolicy;

Tensor TransposedMatrix(const Tensor& matrix) {
  return {Transposed(matrix.layout, Dims{1, 0}), matrix.buffer};
}

bool IsTransposed(const Node& node, std::string_view attribute) {
  return node.op() == "Gemm" && node.attributes().Flag(attribute);
}

}  // namespace

Result Multiply(Builder& builder, const Tensor& a, const Tensor& b) {
  const Dims left = a.shape();
  const Dims right = b.shape();
  Dims dims = Broadcast(BatchAxes(left), BatchAxes(right));
  dims.append(Dims{left[left.size() - 2], right.back()});
  if (left.back() == 0) return builder.Fill(dims, a.type(), 0);
  const Engine& engine = builder.engine();
  const DataType factors = engine.ProductOperandType(a.type());
  return Operation{.dims = dims,
                   .type = a.type(),
                   .arguments = {{DNNL_ARG_SRC, a, LayoutPolicy::kStrided, factors},
                                 {DNNL_ARG_WEIGHTS, b,
                                  b.is_constant() ? LayoutPolicy::kAny : LayoutPolicy::kStrided,
                                  engine.ProductOperandType(b.type())}},
                   .describe =
                       [](Request& request) {
                         return dnnl::matmul::primitive_desc(request.engine, request[0], request[1],
                                                             request[2], request.result,
                                                             request.attributes);
                       },
                   .post_op_support = factors == DataType::f32 ? PostOps::kAny : PostOps::kNoMatrix,
                   .sum_terms = left.back()};
}

Tensor LeftOperand(Node& node, const Tensor& b) {
  const Dims right = b.shape();
  const int64_t depth = right[right.size() - 2];
  if (IsTransposed(node, "transA")) return TransposedMatrix(node.Input(0, Dims{depth, kUnknown}));
  Dims hint = BatchAxes(right);
  hint.append(Dims{kUnknown, depth});
  const Tensor a = node.Input(0, hint);
  const Dims left = a.shape();
  // If the right operand is a single matrix, the left operand's batch axes merge into its rows.
  const Dims rows = {ElementCount(Shape(left).first(left.size() - 1)), depth};
  return node.builder().Reshape(a, right.size() == 2 ? rows : WithRank(left, right.size()));
}

Tensor ArrangeRightOperand(Node& node, const Tensor& b) {
  if (IsTransposed(node, "transB")) return TransposedMatrix(b);
  Dims shape = b.shape();
  if (shape.size() == 1) shape.push_back(1);
  if (shape.size() > 2) shape = WithRank(shape, node.input(0).rank());
  return node.builder().Reshape(b, shape);
}

}  // namespace tenon::onednn
