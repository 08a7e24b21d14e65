// Products of stacks of quantized matrices, for MatMulInteger and all its relatives.

#pragma once

#include <cstdint>

#include "providers/cpu/quantize/integer_operands.h"
#include "providers/cpu/common/strided.h"

namespace tenon::cpu {

// Which of a node's inputs is which. Input 0 is A.
struct ProductInputs {
  static constexpr size_t kNone = SIZE_MAX;

  size_t a_scale = kNone;
  size_t a_zero_point;
  size_t b;
  size_t b_scale = kNone;
  size_t b_zero_point;
  size_t bias = kNone;  // Of int32 or float32.
  size_t y_scale = kNone;
  size_t y_zero_point = kNone;
};

// As in ONNX's MatMul. A scale or zero point is one value, or one for each row of A or column of
// B. The attributes alpha, transA and transB are those of Gemm.
Kernel IntegerProductKernel(const PrepareContext& context, const ProductInputs& inputs);

// Which of the values in a scale or zero point belongs to a row of A or a column of B.
class ParameterLines {
 public:
  // `axis` is the one that is summed over, counted from the end.
  ParameterLines(TensorView parameter, Shape operand, size_t axis);

  bool varies() const { return count_ > 1; }
  // Lines are numbered through the whole stack.
  int64_t operator[](int64_t line) const { return varies() ? OffsetOf(line, lines_, strides_) : 0; }

 private:
  int64_t count_;
  Dims lines_;
  Dims strides_;
};

}  // namespace tenon::cpu
