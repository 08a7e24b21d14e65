// MatMulIntegerToFloat and QGemm.

#include <utility>

#include "providers/cpu/compute/integer_stacks.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {

// The scales may come in either order, since ONNX Runtime's optimizer takes them from a Mul. A
// vector beside one value is therefore for the columns.
Kernel MakeMatMulIntegerToFloat(PrepareContext& context) {
  ProductInputs inputs = {
      .a_scale = 2, .a_zero_point = 4, .b = 1, .b_scale = 3, .b_zero_point = 5, .bias = 6};
  const Kernel as_given = IntegerProductKernel(context, inputs);
  std::swap(inputs.a_scale, inputs.b_scale);
  return {[as_given, swapped = IntegerProductKernel(context, inputs)](KernelContext& run) {
    const bool swaps =
        run.input(2).rank() == 1 && run.input(2).count() > 1 && run.input(3).count() == 1;
    (swaps ? swapped : as_given).run(run);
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
