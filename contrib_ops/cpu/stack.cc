// tenon.Stack, which joins tensors of one shape along a new axis.

#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

void Stack(const KernelContext& context) {
  const Shape shape = context.input(0).shape();
  const size_t axis = ResolveAxis(context.attributes().Int("axis"), shape.size() + 1);
  const auto count = static_cast<int64_t>(context.input_count());
  Strided target = Strided::Dense(context.input(0));
  target.data = context.output(0).data();
  for (size_t outer = 0; outer < axis; ++outer) target.strides[outer] *= count;
  for (int64_t i = 0; i < count; ++i) {
    CopyStrided(context, shape, target.Advanced(i * ElementCount(shape.subspan(axis))),
                Strided::Dense(context.input(i)));
  }
}

}  // namespace

Kernel MakeStack(PrepareContext& /*context*/) { return {Stack}; }

}  // namespace tenon::cpu
