// Softmax and LogSoftmax.

#include <algorithm>
#include <vector>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/normalize/normalize_rows.h"
#include "providers/cpu/reduce/line_tiles.h"

namespace tenon::cpu {
namespace {

// Runs the vectors across the lines, a tile at a time.
template <class T>
void SoftmaxInTiles(const Context& context, const AroundAxis& around, const T* input, T* output,
                    bool logarithm) {
  // The tile fits the first cache, unless it would then read too little of each distant row. An odd
  // number of cache lines to a row spreads the rows over the cache's sets.
  const Caches caches = CachesOf(context);
  const int64_t room = around.inner > kSoftmaxColumns ? caches.level2 / 8 : caches.level1 / 4;
  const int64_t wanted = std::min({room / around.size, around.lines(), int64_t{512}});
  const int64_t width = (wanted / kSoftmaxColumns | 1) * kSoftmaxColumns;
  const auto compute = [&](int64_t begin, int64_t end) {
    std::vector<T> data(around.size * width);
    for (int64_t first = begin * width; first < end * width; first += width) {
      const LineTile tile = {data.data(), sizeof(T), width, first,
                             std::min(width, around.lines() - first)};
      GatherLines(around, input, tile);
      SoftmaxColumns(IsaOf(context), data.data(), around.size, width, logarithm);
      ScatterLines(around, tile, output);
    }
  };
  ParallelRanges(context, CeilDiv(around.lines(), width), 4 * around.size * width, compute);
}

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
  // The choice depends only on the axis and those after it, so no result depends on the batch.
  constexpr int64_t kWorthOneRow = 40;
  if (around.size < kWorthOneRow || around.inner >= kSoftmaxColumns) {
    return SoftmaxInTiles(context, around, input, output, logarithm);
  }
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
