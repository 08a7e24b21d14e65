#include "providers/cpu/reduce/reducer.h"

#include <algorithm>

#include "providers/cpu/common/indices.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"

namespace tenon::cpu {
namespace {

// How many totals are computed together. They stay in the first cache.
constexpr int64_t kBatchOfTotals = 1024;
// A long line is folded in pieces of about this many elements, which threads can share. The number
// is fixed, because it decides the order of the additions.
constexpr int64_t kPiece = 1 << 15;

struct Totals {
  alignas(64) std::byte bytes[kBatchOfTotals * Reducer::kLargestTotal];
};

void FoldRows(const Reducer& reducer, const Slab& slab, std::byte* totals) {
  if (slab.pitch >= reducer.short_row) return reducer.folder.each_row(slab, totals);
  constexpr int64_t kTileBytes = Reducer::kLongestShortRow * 16 * sizeof(double);
  alignas(64) std::byte tile[kTileBytes];
  const auto row_bytes = static_cast<int64_t>(reducer.element_size) * slab.width;
  const int64_t pitch = kTileBytes / std::max<int64_t>(row_bytes, 1) / 16 * 16;
  const AroundAxis around(Dims{slab.rows, slab.width}, 1);
  for (int64_t first = 0; first < slab.rows; first += pitch) {
    const int64_t count = std::min(pitch, slab.rows - first);
    GatherLines(around, slab.data, {tile, reducer.element_size, pitch, first, count});
    reducer.folder.each_column({tile, slab.width, count, pitch},
                               totals + first * reducer.total_size);
  }
}

// A tensor's axes, where neighbours that are both kept or both reduced have been merged. The last
// ones are [outer, size, inner], of which `size` is reduced. Those before them are sorted into the
// kept and the reduced ones. For example, the axes 0, 2 and 3 of [8, 64, 32, 32] give outer = 64,
// size = 1024 and inner = 1, and one more reduced axis of 8.
struct ReducedLayout {
  struct Axes {
    Dims sizes;
    Dims strides;
  };

  ReducedLayout(Shape shape, AxisSet axes) {
    int64_t stride = 1;
    int run = 0;  // Runs of kept and of reduced axes alternate, and the even ones are kept.
    for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
      if (shape[axis] == 1) continue;
      if (axes[axis] != (run % 2 == 1)) ++run;
      if (run < 3) {
        (run == 0 ? inner : run == 1 ? size : outer) *= shape[axis];
        continue;
      }
      Axes& leading = axes[axis] ? reduced : kept;
      leading.sizes.push_back(shape[axis]);
      leading.strides.push_back(stride);
    }
    std::ranges::reverse(kept.sizes);
    std::ranges::reverse(kept.strides);
  }

  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;
  Axes kept;
  Axes reduced;
};

// Folds the positions from `begin` up to `end` of `size`, for `count` results from `first` on.
void FoldResults(const Reducer& reducer, const ReducedLayout& layout, const void* input,
                 int64_t first, int64_t count, int64_t begin, int64_t end, std::byte* totals) {
  const auto& [outer, size, inner, kept, reduced] = layout;
  const int64_t repeats = ElementCount(reduced.sizes);
  reducer.start(totals, count);
  int64_t group = first / inner / outer;
  int64_t block = first / inner % outer;
  int64_t group_start = OffsetOf(group, kept.sizes, kept.strides);
  for (int64_t column = first % inner; count > 0; column = 0) {
    const int64_t run = std::min(count, inner == 1 ? outer - block : inner - column);
    const int64_t start = group_start + (block * size + begin) * inner + column;
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
      const int64_t offset = repeat == 0 ? 0 : OffsetOf(repeat, reduced.sizes, reduced.strides);
      const auto* data =
          static_cast<const std::byte*>(input) + (start + offset) * reducer.element_size;
      if (inner == 1) {
        FoldRows(reducer, {data, run, end - begin, size}, totals);
      } else {
        reducer.folder.each_column({data, end - begin, run, inner}, totals);
      }
    }
    count -= run;
    totals += run * reducer.total_size;
    block += inner == 1 ? run : 1;
    if (block == outer && count > 0) {
      block = 0;
      group_start = OffsetOf(++group, kept.sizes, kept.strides);
    }
  }
}

}  // namespace

void Reduce(const KernelContext& context, const Reducer& reducer, AxisSet axes) {
  const TensorView input = context.input(0);
  const int64_t results = context.output(0).count();
  const int64_t terms = input.count() / results;
  const ReducedLayout layout(input.shape(), axes);
  // Many columns give the threads enough to share, and their totals would not stay in the cache.
  const int64_t piece = layout.inner == 1 ? kPiece
                        : results < 8 * kBatchOfTotals
                            ? std::max<int64_t>(kPiece / layout.inner, 64)
                            : std::max<int64_t>(layout.size, 1);
  const int64_t pieces = terms == 0 ? 0 : CeilDiv(layout.size, piece);
  auto* parts =
      pieces > 1 ? context.Scratch<std::byte>(pieces * results * reducer.total_size) : nullptr;
  const auto part = [&](int64_t index, int64_t first) {
    return parts + (index * results + first) * reducer.total_size;
  };
  // Threads do not divide a few cache lines of columns among themselves.
  const int64_t grain = layout.inner == 1 ? 1 : std::min<int64_t>(results, 64);
  const int64_t grains = CeilDiv(results, grain);

  const auto fold_pieces = [&](int64_t begin, int64_t end) {
    for (int64_t item = begin, count = 0; item < end; item += count) {
      const int64_t index = item / grains;
      const int64_t first = item % grains * grain;
      count = std::min({end - item, grains - item % grains, kBatchOfTotals / grain});
      FoldResults(reducer, layout, input.data(), first, std::min(count * grain, results - first),
                  index * piece, std::min((index + 1) * piece, layout.size), part(index, first));
    }
  };
  if (pieces > 1) ParallelRanges(context, pieces * grains, terms / pieces * grain, fold_pieces);

  const auto finish = [&](int64_t begin, int64_t end) {
    Totals totals;
    end = std::min(end * grain, results);
    for (int64_t first = begin * grain; first < end; first += kBatchOfTotals) {
      const int64_t count = std::min(kBatchOfTotals, end - first);
      if (pieces == 1) {
        FoldResults(reducer, layout, input.data(), first, count, 0, layout.size, totals.bytes);
      } else {
        reducer.start(totals.bytes, count);
        for (int64_t i = 0; i < pieces; ++i) reducer.merge(totals.bytes, part(i, first), count);
      }
      reducer.finish(
          totals.bytes, count, terms,
          static_cast<std::byte*>(context.output(0).data()) + first * reducer.element_size);
    }
  };
  ParallelRanges(context, grains, (pieces == 1 ? terms : pieces) * grain, finish);
}

void ReduceRows(const Reducer& reducer, const void* input, int64_t rows, int64_t length,
                void* output) {
  Totals totals;
  Totals part;
  for (int64_t first = 0; first < rows; first += kBatchOfTotals) {
    const int64_t count = std::min(kBatchOfTotals, rows - first);
    reducer.start(totals.bytes, count);
    for (int64_t begin = 0; begin < length; begin += kPiece) {
      const Slab slab = {
          static_cast<const std::byte*>(input) + (first * length + begin) * reducer.element_size,
          count, std::min(kPiece, length - begin), length};
      if (begin > 0) reducer.start(part.bytes, count);
      FoldRows(reducer, slab, begin > 0 ? part.bytes : totals.bytes);
      if (begin > 0) reducer.merge(totals.bytes, part.bytes, count);
    }
    reducer.finish(totals.bytes, count, length,
                   static_cast<std::byte*>(output) + first * reducer.element_size);
  }
}

}  // namespace tenon::cpu
