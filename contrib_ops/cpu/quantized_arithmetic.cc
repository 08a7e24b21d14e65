// QLinearAdd and QLinearMul, which dequantize, compute and requantize in one pass.

#include <array>

#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/quantize/integer_operands.h"

namespace tenon::cpu {

Kernel MakeQLinearBinary(PrepareContext& context) {
  return {.run =
              [multiplies = context.op() == "QLinearMul"](KernelContext& run) {
                const TensorView y = run.output(0);
                const auto scale_of = [&](size_t first) {
                  return OneScale({y, run.input(first), run.input(first + 1)});
                };
                const std::array scales = {scale_of(6), scale_of(1), scale_of(4)};
                ForEachRow(
                    run, y.shape(),
                    std::array{Strided::Dense(y), Strided::Broadcast(run.input(0), y.rank()),
                               Strided::Broadcast(run.input(3), y.rank())},
                    [&](const Row& row) { CombineBytes(IsaOf(run), multiplies, scales, row); });
              },
          .in_place = {1U << 0 | 1U << 3}};
}

}  // namespace tenon::cpu
