// MatMulIntegerToFloat and QGemm.

#include <utility>

#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/epilogue.h"
#include "providers/cpu/quantize/encodings.h"
#include "providers/cpu/quantize/integer_gemm.h"

namespace tenon::cpu {

namespace {

// Returns whether the scales of A and B have each other's places. They may come in either order,
// because ONNX Runtime's optimizer takes them from a Mul. If one scale is a single value, the other
// belongs to the columns of B if it varies along its last axis, and otherwise to the rows of A.
bool AreSwapped(TensorView of_a, TensorView of_b) {
  if (of_a.count() > 1) return of_b.count() == 1 && of_a.shape().back() > 1;
  return of_b.count() > 1 && of_b.shape().back() == 1;
}

}  // namespace

NodeWeights IntegerWeightsOf(const PrepareContext& context) {
  return IntegerProductWeights(context, {.a_scale = kLoweredParameters,
                                         .a_zero_point = kLoweredParameters + 2,
                                         .b = 1,
                                         .b_scale = kLoweredParameters + 1,
                                         .b_zero_point = kLoweredParameters + 3,
                                         .bias = kBiasInput});
}

Kernel MakeMatMulIntegerToFloat(PrepareContext& context) {
  ProductInputs inputs = {
      .a_scale = 2, .a_zero_point = 4, .b = 1, .b_scale = 3, .b_zero_point = 5, .bias = 6};
  const Kernel as_given = IntegerProductKernel(context, inputs);
  std::swap(inputs.a_scale, inputs.b_scale);
  return {[as_given, swapped = IntegerProductKernel(context, inputs)](KernelContext& run) {
    (AreSwapped(run.input(2), run.input(3)) ? swapped : as_given).run(run);
  }};
}

Kernel MakeQGemm(PrepareContext& context) {
  return IntegerProductKernel(context, {.a_scale = 1,
                                        .a_zero_point = 2,
                                        .b = 3,
                                        .b_scale = 4,
                                        .b_zero_point = 5,
                                        .bias = 6,
                                        .y_scale = 7,
                                        .y_zero_point = 8});
}

void CheckFloat32Result(PrepareContext& context) {
  const ElementType type = context.output(0).type();
  if (type != kFloat32) Fail(TENON_UNSUPPORTED, "no kernel for a result of ", type);
}

}  // namespace tenon::cpu
