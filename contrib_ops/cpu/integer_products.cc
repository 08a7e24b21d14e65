// MatMulIntegerToFloat and QGemm.

#include "providers/cpu/compute/integer_stacks.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {

Kernel MakeMatMulIntegerToFloat(PrepareContext& context) {
  return IntegerProductKernel(
      context,
      {.a_scale = 2, .a_zero_point = 4, .b = 1, .b_scale = 3, .b_zero_point = 5, .bias = 6});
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
