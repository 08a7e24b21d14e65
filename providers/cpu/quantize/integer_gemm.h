// Batched products of quantized matrices. They serve MatMulInteger, QLinearMatMul, QGemm and
// MatMulIntegerToFloat.

#pragma once

#include <cstdint>

#include "providers/cpu/common/strided.h"
#include "providers/cpu/matmul/linear.h"
#include "providers/cpu/quantize/integer_operands.h"

namespace tenon::cpu {

// The index of each operand among the node's inputs. A is always input 0.
struct ProductInputs {
  static constexpr size_t kNone = SIZE_MAX;

  size_t a_scale = kNone;
  size_t a_zero_point;
  size_t b;
  size_t b_scale = kNone;
  size_t b_zero_point;
  size_t bias = kNone;  // The bias may be int32 or float32.
  size_t y_scale = kNone;
  size_t y_zero_point = kNone;
};

// Makes a kernel that broadcasts as ONNX's MatMul does. A scale or a zero point is one value, or
// one for each row of A or column of B. The attributes alpha, transA and transB act as in Gemm.
Kernel IntegerProductKernel(const PrepareContext& context, const ProductInputs& inputs);

// The same product as Weights, which take A and the bias from the node and not from the Product. B
// must be one matrix, and A must have one scale and one zero point. The result is float32.
NodeWeights IntegerProductWeights(const PrepareContext& context, const ProductInputs& inputs);

// Maps a row of A, or a column of B, to the index of its value in a scale or a zero point.
class ParameterLines {
 public:
  // `axis` is the operand's axis that is summed over, counted from the end: 1 for A, and 2 for B.
  ParameterLines(TensorView parameter, Shape operand, size_t axis);

  bool varies() const { return count_ > 1; }
  // `line` counts the rows or columns through all matrices of the batch.
  int64_t operator[](int64_t line) const { return varies() ? OffsetOf(line, lines_, strides_) : 0; }

 private:
  int64_t count_;
  Dims lines_;
  Dims strides_;
};

}  // namespace tenon::cpu
