// tenon.Rotate, which replaces a spelled-out rotary embedding: x * cos + rotate_half(x) * sin.

#include "providers/cpu/attention/heads.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

void RotateRow(const float* x, const float* cosines, const float* sines, int64_t half,
               float* __restrict y) {
  for (int64_t i = 0; i < half; ++i) y[i] = x[i] * cosines[i] - x[half + i] * sines[i];
  for (int64_t i = half; i < 2 * half; ++i) y[i] = x[i] * cosines[i] + x[i - half] * sines[i];
}

void Rotate(const KernelContext& context) {
  const auto operand = [&](size_t index, Shape order = {}) {
    return Heads<float>::Of(context.Input<float>(index).data(), context.input(index).shape(),
                            order.empty() ? FirstAxes(4) : ResolvePermutation(order, 4));
  };
  const Heads<float> x = operand(0, context.attributes().Ints("perm"));
  const Heads<float> cosines = operand(1);
  const Heads<float> sines = operand(2);
  const auto y = Heads<float>::Of(context.output(0));
  ParallelItems(context, y.shape[0] * y.shape[1], y.shape[2] * y.shape[3], [&](int64_t item) {
    const int64_t batch = item / y.shape[1];
    const int64_t head = item % y.shape[1];
    for (int64_t row = 0; row < y.shape[2]; ++row) {
      RotateRow(x.at(batch, head, row), cosines.at(batch, head, row), sines.at(batch, head, row),
                y.shape[3] / 2, y.at(batch, head, row));
    }
  });
}

}  // namespace

Kernel MakeRotate(PrepareContext& /*context*/) { return {Rotate}; }

}  // namespace tenon::cpu
