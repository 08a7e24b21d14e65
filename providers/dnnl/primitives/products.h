// Matrix products.

#pragma once

#include "providers/dnnl/node.h"

namespace tenon::onednn {

// The operands have one rank, of two or more, and their batch axes broadcast.
Result Multiply(Builder& builder, const Tensor& a, const Tensor& b);

// The first operand of a MatMul or Gemm as it meets `b`, which is a matrix or has the result's
// rank.
Tensor LeftOperand(Node& node, const Tensor& b);

// Their second operand, viewed in that way.
Tensor ArrangeRightOperand(Node& node, const Tensor& b);

}  // namespace tenon::onednn
