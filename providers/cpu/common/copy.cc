// CopyStrided and the transposes. A copy first simplifies its axes, and takes all that is
// contiguous on both sides as one *unit*. What remains is a transpose of large matrices of units,
// or else a loop over tables whose columns are the positions of the short axes; see columns.h.

#include "providers/cpu/common/strided.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "providers/cpu/common/columns.h"
#include "providers/cpu/common/cursor.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/shuffles.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kNarrowestTile = 16;  // In bytes.

// Strides count bytes here.
struct UnitCopy {
  std::byte* target;
  const std::byte* source;
  int64_t unit;
  CopyAxes axes;
};

// Returns the axis along which the units of the source are neighbours, or else the last axis.
size_t SourceAxis(const UnitCopy& copy) {
  size_t axis = 0;
  while (axis + 1 < copy.axes.size() && copy.axes[axis].source != copy.unit) ++axis;
  return axis;
}

// The target is contiguous along the last axis, and the source along the axis `across`.
void CopyTransposing(const Context& context, UnitCopy& copy, size_t across) {
  const CopyAxis columns = copy.axes.Take(copy.axes.size() - 1);
  const CopyAxis rows = copy.axes.Take(across);
  // A block fills a quarter of the second cache on each side, and its sides suit every tile.
  constexpr int64_t kSide = 64;
  const int64_t tiles = std::max<int64_t>(CachesOf(context).level2 / copy.unit / kSide / kSide, 1);
  const int64_t block_columns = kSide * std::min<int64_t>(tiles, 4);
  const int64_t block_rows = kSide * std::max<int64_t>(tiles / 4, 1);
  // The last block along an axis also takes the remainder.
  const int64_t row_blocks = std::max<int64_t>(rows.size / block_rows, 1);
  const int64_t column_blocks = std::max<int64_t>(columns.size / block_columns, 1);
  // The innermost other axis comes last, so that one call takes many small matrices.
  CopyAxes axes;
  const size_t outer = std::max<size_t>(copy.axes.size(), 1) - 1;
  for (size_t i = 0; i < outer; ++i) axes.Append(copy.axes[i]);
  axes.Append({row_blocks, rows.target * block_rows, rows.source * block_rows});
  axes.Append({column_blocks, columns.target * block_columns, columns.source * block_columns});
  const CopyAxis matrices = copy.axes.size() > 0 ? copy.axes.back() : CopyAxis{1, 0, 0};
  axes.Append(matrices);
  const auto length = [](int64_t block, int64_t blocks, int64_t usual, int64_t total) {
    return block + 1 < blocks ? usual : total - block * usual;
  };
  const Isa isa = IsaOf(context);
  const int64_t cost = rows.size * columns.size / (row_blocks * column_blocks);
  ParallelRanges(context, axes.positions(), cost, [&](int64_t begin, int64_t end) {
    ForEachRun(axes, begin, end, [&](const Cursor& at, int64_t count) {
      TransposeBlock(isa, copy.unit,
                     {copy.target + at.target(),
                      rows.target,
                      copy.source + at.source(),
                      columns.source,
                      length(at.position(outer), row_blocks, block_rows, rows.size),
                      length(at.position(outer + 1), column_blocks, block_columns, columns.size),
                      {count, matrices.target, matrices.source}});
    });
  });
}

// Turns the short inner axes of the target and of the source into columns. The last axis that
// remains gives the rows.
void CopyAsTables(const Context& context, UnitCopy& copy) {
  constexpr int64_t kMostColumns = 16;
  CopyAxes& axes = copy.axes;
  std::array<Column, kMostColumns> columns;
  columns[0] = {copy.target, 0, copy.source, 0, copy.unit};
  int64_t count = 1;
  const auto absorb = [&](size_t axis) {
    if (axes.size() == 1 || count * axes[axis].size > kMostColumns || copy.unit >= kCacheLine) {
      return false;
    }
    const CopyAxis taken = axes.Take(axis);
    for (int64_t i = count; i < count * taken.size; ++i) {
      columns[i] = columns[i - count];
      columns[i].target += taken.target;
      columns[i].source += taken.source;
    }
    count *= taken.size;
    return true;
  };
  for (bool goes_on = true; goes_on;) goes_on = absorb(axes.size() - 1);
  if (const size_t across = SourceAxis(copy); across + 1 < axes.size()) absorb(across);

  const CopyAxis rows = axes.back();
  for (Column& column : std::span(columns).first(count)) {
    column.target_step = rows.target;
    column.source_step = rows.source;
  }
  if (axes.size() == 1) return CopyColumns(context, std::span(columns).first(count), rows.size);
  const int64_t positions = axes.positions();
  const ColumnCopy table(context, std::span(columns).first(count), rows.size,
                         positions / rows.size);
  ParallelRanges(context, positions, table.cost(), [&](int64_t begin, int64_t end) {
    ForEachRun(axes, begin, end, [&](const Cursor& at, int64_t length) {
      table.Run(at.target(), at.source(), 0, length);
    });
  });
}

}  // namespace

void CopyStrided(const Context& context, Shape shape, const Strided& target,
                 const Strided& source) {
  if (ElementCount(shape) == 0) return;
  UnitCopy copy;
  copy.target = static_cast<std::byte*>(const_cast<void*>(target.data));
  copy.source = static_cast<const std::byte*>(source.data);
  copy.unit = static_cast<int64_t>(target.element_size);
  CopyAxes& axes = copy.axes;
  for (size_t i = 0; i < shape.size(); ++i) {
    axes.Merge({shape[i], target.strides[i] * copy.unit, source.strides[i] * copy.unit});
  }
  if (axes.size() > 0 && axes.back().target == copy.unit && axes.back().source == copy.unit) {
    copy.unit *= axes.Take(axes.size() - 1).size;
  }
  if (axes.size() == 0) {
    if (copy.target == copy.source) return;
    axes.Append({1, 0, 0});
  }

  // A shuffle serves an axis of up to four. Beyond that, tiles are faster wherever they fit.
  const size_t across = SourceAxis(copy);
  const int64_t shorter = std::min(axes[across].size, axes.back().size);
  const bool transposes = across + 1 < axes.size() && axes.back().target == copy.unit &&
                          copy.unit < kCacheLine && shorter > Shuffle::kMostLoads &&
                          shorter * copy.unit >= kNarrowestTile;
  transposes ? CopyTransposing(context, copy, across) : CopyAsTables(context, copy);
}

void Transpose(const Context& context, Shape shape, Shape order, size_t element_size,
               const void* source, void* target) {
  const Dims permuted = Permute(shape, order);
  CopyStrided(context, permuted, {target, element_size, Strides(permuted)},
              {source, element_size, Permute(Strides(shape), order)});
}

void TransposeWords(const void* source, int64_t source_stride, void* target, int64_t target_stride,
                    int64_t rows, int64_t columns) {
  constexpr int64_t kWord = 4;
  auto* to = static_cast<std::byte*>(target);
  const auto* from = static_cast<const std::byte*>(source);
  if (TransposeInTiles({to, target_stride * kWord, from, source_stride * kWord, rows, columns})) {
    return;
  }
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t i = 0; i < rows; ++i) {
      std::memcpy(to + (i * target_stride + j) * kWord, from + (j * source_stride + i) * kWord,
                  kWord);
    }
  }
}

}  // namespace tenon::cpu
