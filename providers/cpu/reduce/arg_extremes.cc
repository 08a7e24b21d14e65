// ArgMax and ArgMin. Both prefer a NaN to every number. They first fold a line into its extreme,
// and then look for that value while the line is still in the cache.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/reduce/line_tiles.h"
#include "providers/cpu/reduce/reducer.h"

namespace tenon::cpu {
namespace {

// A line that has a NaN also has it as its extreme.
template <class T>
bool IsExtremeValue(T x, T extreme) {
  return (x == extreme) | IsNan(x);
}

// Returns the first or the last position of `*extreme` in a row. The complement of an index
// reverses the order, so a minimum finds either.
template <class T>
int64_t LocateInRow(const void* row, int32_t count, const void* extreme, bool last) {
  const T wanted = *static_cast<const T*>(extreme);
  const int32_t flip = last ? -1 : 0;
  int32_t best = INT32_MAX;
  for (int32_t i = 0; i < count; ++i) {
    const int32_t miss = IsExtremeValue(static_cast<const T*>(row)[i], wanted) ? 0 : -1;
    best = std::min(best, (INT32_MAX & miss) | ((i ^ flip) & ~miss));
  }
  return best ^ flip;
}

// Writes `position` for each column where the row has the column's extreme.
template <class T>
void LocateInColumns(const void* row, int64_t count, const void* extremes, int64_t position,
                     int64_t* positions) {
  TENON_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) {
    const bool is_extreme =
        IsExtremeValue(static_cast<const T*>(row)[i], static_cast<const T*>(extremes)[i]);
    const int64_t hit = is_extreme ? -1 : 0;
    positions[i] = (position & hit) | (positions[i] & ~hit);
  }
}

class ExtremeFinder {
 public:
  template <Fold kFold, class T>
  static ExtremeFinder Of(const Context& context) {
    // Equality does not depend on an integer's sign.
    using Bits = std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                    std::type_identity<T>>::type;
    ExtremeFinder finder;
    finder.reducer_ = ReducerOf<kFold, Ending::kNone, T>(IsaOf(context));
    finder.in_row_ = Vectorized<LocateInRow<Bits>>(IsaOf(context));
    finder.in_columns_ = Vectorized<LocateInColumns<Bits>>(IsaOf(context));
    finder.last_ = context.attributes().Flag("select_last_index");
    return finder;
  }

  void operator()(const KernelContext& context) const {
    const TensorView input = context.input(0);
    const AroundAxis around(input.shape(),
                            ResolveAxis(context.attributes().Int("axis"), input.rank()));
    const auto* data = static_cast<const std::byte*>(input.data());
    const size_t size = reducer_.element_size;
    const std::span<int64_t> output = context.Output<int64_t>(0);

    if (around.inner >= kWideEnough || around.size < kLongEnough) {
      return ParallelRanges(context, around.lines(), around.size, [&](int64_t begin, int64_t end) {
        FindInColumns(around, data, begin, end, output.data());
      });
    }
    if (around.inner > 1) {
      auto* rows = context.Scratch<std::byte>(static_cast<int64_t>(input.bytes()));
      Transpose(context, Dims{around.outer, around.size, around.inner}, Dims{0, 2, 1}, size, data,
                rows);
      data = rows;
    }
    ParallelItems(context, around.lines(), around.size, [&](int64_t line) {
      output[line] = FindInRow(data + line * around.size * size, around.size);
    });
  }

 private:
  // Lines are columns if this many lie side by side, or if they are too short to be rows.
  static constexpr int64_t kWideEnough = 16;
  static constexpr int64_t kLongEnough = 48;
  static constexpr int64_t kBatch = 256;

  // Finds the extreme of each chunk of a long row, and then searches only the best chunk.
  int64_t FindInRow(const std::byte* row, int64_t length) const {
    constexpr int64_t kChunk = 1024;
    const size_t size = reducer_.element_size;
    alignas(64) std::byte extremes[kBatch * sizeof(int64_t)];
    if (length <= kChunk) {
      reducer_.start(extremes, 1);
      reducer_.folder.each_row({row, 1, length, length}, extremes);
      return in_row_(row, static_cast<int32_t>(length), extremes, last_);
    }
    const int64_t chunk = std::max(kChunk, CeilDiv(length, kBatch));
    const int64_t whole = length / chunk;
    reducer_.start(extremes, CeilDiv(length, chunk));
    reducer_.folder.each_row({row, whole, chunk, chunk}, extremes);
    if (length > whole * chunk) {
      reducer_.folder.each_row({row + whole * chunk * size, 1, length - whole * chunk, chunk},
                               extremes + whole * size);
    }
    const int64_t start = FindInRow(extremes, CeilDiv(length, chunk)) * chunk;
    return start + FindInRow(row + start * size, std::min(chunk, length - start));
  }

  void FindInColumns(const AroundAxis& around, const std::byte* data, int64_t begin, int64_t end,
                     int64_t* output) const {
    const size_t size = reducer_.element_size;
    alignas(64) std::byte extremes[kBatch * sizeof(int64_t)];
    alignas(64) std::byte tile[kLongEnough * kBatch * sizeof(float)];
    const int64_t pitch = size > sizeof(float) ? kBatch / 2 : kBatch;
    for (int64_t first = begin, count = 0; first < end; first += count) {
      Slab slab = {tile, around.size, 0, pitch};
      if (around.inner >= kWideEnough) {
        count = std::min({kBatch, end - first, around.inner - first % around.inner});
        slab = {data + around.start_of(first) * size, around.size, count, around.inner};
      } else {
        slab.width = count = std::min(pitch, end - first);
        GatherLines(around, data, {tile, size, pitch, first, count});
      }
      reducer_.start(extremes, count);
      reducer_.folder.each_column(slab, extremes);
      std::fill_n(output + first, count, 0);
      for (int64_t step = 0; step < around.size; ++step) {
        const int64_t row = last_ ? step : around.size - 1 - step;  // The last one written wins.
        in_columns_(static_cast<const std::byte*>(slab.data) + row * slab.pitch * size, count,
                    extremes, row, output + first);
      }
    }
  }

  Reducer reducer_;
  decltype(&LocateInRow<float>) in_row_;
  decltype(&LocateInColumns<float>) in_columns_;
  bool last_;
};

template <TypeSet kTypes, Fold kFold>
Kernel ArgKernel(const Context& context) {
  ExtremeFinder finder;
  Dispatch<kTypes>(context.input(0).type(),
                   [&]<class T> { finder = ExtremeFinder::Of<kFold, T>(context); });
  return {finder};
}

}  // namespace

Kernel MakeArgMax(PrepareContext& context) {
  return ArgKernel<kOnnxArgMaxTypes, Fold::kMax>(context);
}

Kernel MakeArgMin(PrepareContext& context) {
  return ArgKernel<kOnnxArgMinTypes, Fold::kMin>(context);
}

}  // namespace tenon::cpu
