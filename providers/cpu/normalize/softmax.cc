// Softmax and LogSoftmax.

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/normalize/normalize_rows.h"

namespace tenon::cpu {
namespace {

template <class T>
void Softmax(const KernelContext& context) {
  const Shape shape = context.input(0).shape();
  const size_t axis = SoftmaxAxis(context);
  const AroundAxis around(shape, axis, context.opset() < 13 ? shape.size() : axis + 1);
  const bool logarithm = context.op() == "LogSoftmax";
  const auto rows = [&](const T* input, T* output) {
    ParallelItems(context, around.lines(), 4 * around.size, [&](int64_t row) {
      const int64_t start = row * around.size;
      if (logarithm) {
        return LogSoftmaxRow(IsaOf(context), input + start, output + start, around.size);
      }
      SoftmaxRow(IsaOf(context), input + start, output + start, around.size);
    });
  };
  const T* input = context.Input<T>(0).data();
  T* output = context.Output<T>(0).data();
  if (around.inner == 1) return rows(input, output);
  auto* moved = context.Scratch<T>(ElementCount(shape));
  TransposeMatrices(context, around.outer, around.size, around.inner, input, moved);
  rows(moved, moved);
  TransposeMatrices(context, around.outer, around.inner, around.size, moved, output);
}

}  // namespace

Kernel MakeSoftmax(PrepareContext& context) {
  return KernelByType<kOnnxSoftmaxTypes | kOnnxLogSoftmaxTypes>(
      context, []<class T> { return Softmax<T>; }, 1);
}

}  // namespace tenon::cpu
