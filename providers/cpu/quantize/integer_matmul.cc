// MatMulInteger and QLinearMatMul.

#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/stacks.h"
#include "providers/cpu/quantize/integer_gemm.h"

namespace tenon::cpu {
namespace {

// Dequantizes input `first` to float64, with the scale and the zero point in the next two inputs.
// For B, `shape` must have at least two axes, even if B is a vector.
const double* Dequantized(const KernelContext& context, size_t first, Shape shape,
                          size_t summed_axis) {
  const TensorView values = context.input(first);
  const ParameterLines scales(context.input(first + 1), shape, summed_axis);
  const ParameterLines zero_points(context.input(first + 2), shape, summed_axis);
  const int64_t inner = summed_axis == 1 ? 1 : shape.back();
  const int64_t size = inner * shape[shape.size() - summed_axis];
  auto* numbers = context.Scratch<double>(values.count());
  for (int64_t i = 0; i < values.count(); ++i) {
    const int64_t line = i / size * inner + i % inner;
    numbers[i] = (LoadNumber(values, i) - LoadNumber(context.input(first + 2), zero_points[line])) *
                 LoadNumber(context.input(first + 1), scales[line]);
  }
  return numbers;
}

// Computes QLinearMatMul with plain loops, if an operand or the result is an 8-bit float.
void PlainQLinearMatMul(const KernelContext& context) {
  Dims b_shape = context.input(3).shape();
  if (b_shape.size() == 1) b_shape.push_back(1);
  const Stacks stacks(context.input(0).shape(), b_shape);
  const double* a = Dequantized(context, 0, context.input(0).shape(), 1);
  const double* b = Dequantized(context, 3, b_shape, 2);
  const TensorView y = context.output(0);
  Require(context.input(6).count() == 1 && context.input(7).count() == 1,
          "y_scale and y_zero_point should be one value each");
  ParallelItems(context, y.count(), stacks.depth, [&](int64_t i) {
    const int64_t product = i / stacks.columns / stacks.rows;
    const double* row =
        a + (stacks.left(product) * stacks.rows + i / stacks.columns % stacks.rows) * stacks.depth;
    const double* column =
        b + stacks.right(product) * stacks.depth * stacks.columns + i % stacks.columns;
    double sum = 0;
    for (int64_t k = 0; k < stacks.depth; ++k) sum += row[k] * column[k * stacks.columns];
    StoreRounded(y.type(), y.data(), i,
                 sum / LoadNumber(context.input(6)) + LoadNumber(context.input(7)));
  });
}

}  // namespace

Kernel MakeMatMulInteger(PrepareContext& context) {
  return IntegerProductKernel(context, {.a_zero_point = 2, .b = 1, .b_zero_point = 3});
}

Kernel MakeQLinearMatMul(PrepareContext& context) {
  const TypeSet types = {context.input(0).type(), context.input(3).type(),
                         context.output(0).type()};
  if ((types & (kBytes | kFloat8s)) != types) {
    Fail(TENON_UNSUPPORTED, "the operands and the result should have 8 bits");
  }
  if ((types & kBytes) != types) return {PlainQLinearMatMul};
  return IntegerProductKernel(context, {.a_scale = 1,
                                        .a_zero_point = 2,
                                        .b = 3,
                                        .b_scale = 4,
                                        .b_zero_point = 5,
                                        .y_scale = 6,
                                        .y_zero_point = 7});
}

}  // namespace tenon::cpu
