// Matrix products, which MatMul, Gemm, their quantized forms and attention share.

#pragma once

#include "providers/dnnl/node.h"

namespace tenon::onednn {

// Multiplies two tensors of the same rank, which is at least 2. Their batch axes broadcast.
Result Multiply(Builder& builder, const Tensor& a, const Tensor& b);

// The first operand of a MatMul or Gemm node, transposed and reshaped for Multiply. `b` is the
// result of ArrangeRightOperand.
Tensor LeftOperand(Node& node, const Tensor& b);

// The second operand of such a node, transposed and reshaped for Multiply. The result is either a
// single matrix, or has the rank of the node's output.
Tensor ArrangeRightOperand(Node& node, const Tensor& b);

}  // namespace tenon::onednn
