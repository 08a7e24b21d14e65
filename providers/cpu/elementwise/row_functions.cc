#include "providers/cpu/elementwise/row_functions.h"

#include "absl/container/inlined_vector.h"

namespace tenon::cpu {

void MapWithBroadcast(const KernelContext& context, size_t arity,
                      absl::FunctionRef<void(const Row&)> function) {
  const TensorView output = context.output(0);
  absl::InlinedVector<Strided, Row::kMaxOperands> operands = {Strided::Dense(output)};
  for (size_t i = 0; i < arity; ++i) {
    operands.push_back(Strided::Broadcast(context.input(i), output.rank()));
  }
  ForEachRow(context, output.shape(), operands, function);
}

Kernel ElementwiseKernel(size_t arity, RowFunction function) {
  return {.run = [=](KernelContext& context) { MapWithBroadcast(context, arity, function); },
          .in_place = {(1U << arity) - 1}};
}

}  // namespace tenon::cpu
