#include "providers/cpu/matmul/gemm.h"

#include <algorithm>
#include <cstring>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"

namespace tenon::cpu {
namespace {

// A block needs enough rows to repay loading a panel of B, and few enough for its part of A to stay
// in the cache.
int64_t RowsPerBlock(const ProductSizes& sizes) {
  constexpr int64_t kCachedWords = 64 << 10;
  const bool weights_stay_cached = sizes.depth * sizes.columns <= kCachedWords;
  return (weights_stay_cached ? 8 : 48) * kTileRows;
}

}  // namespace

void PackPanel(Isa isa, const Matrix& source, int64_t panel, float* packed, int64_t first_row,
               int64_t packed_depth) {
  const PanelLayout layout = PanelLayoutOf(isa);
  const int64_t first_column = panel * layout.width;
  const int64_t columns = std::min(layout.width, source.columns - first_column);
  const int64_t width = layout.padded(columns);
  const Matrix part = source.Advanced(first_column * source.column_stride);
  float* target = packed + first_column * packed_depth + first_row * width;
  if (width != columns) std::fill_n(target, source.depth * width, 0.0F);
  if (source.column_stride != 1 && source.depth_stride == 1) {
    return TransposeWords(part.data, source.column_stride, target, width, source.depth, columns);
  }
  for (int64_t k = 0; k < source.depth; ++k, target += width) {
    const Matrix row = part.Advanced(k * source.depth_stride);
    if (source.column_stride == 1) {
      std::memcpy(target, row.data, columns * sizeof(float));
      continue;
    }
    for (int64_t j = 0; j < columns; ++j) {
      std::memcpy(target + j, row.Advanced(j * source.column_stride).data, sizeof(float));
    }
  }
}

void Pack(Isa isa, const Matrix& source, float* packed) {
  const int64_t panels = PanelLayoutOf(isa).count(source.columns);
  for (int64_t panel = 0; panel < panels; ++panel) {
    PackPanel(isa, source, panel, packed, 0, source.depth);
  }
}

void Multiply(Isa isa, const Product& product) {
  const int64_t panels = PanelLayoutOf(isa).count(product.columns);
  for (int64_t panel = 0; panel < panels; ++panel) {
    MultiplyPanel(isa, product, panel, 0, product.rows);
  }
}

void PackAll(const Context& context, int64_t count, absl::FunctionRef<Matrix(int64_t)> source,
             float* packed) {
  if (count == 0) return;
  const Isa isa = IsaOf(context);
  const PanelLayout layout = PanelLayoutOf(isa);
  const Matrix first = source(0);
  const int64_t panels = layout.count(first.columns);
  const int64_t size = PackedSize(isa, first.depth, first.columns);
  ParallelItems(context, count * panels, first.depth * layout.width, [&](int64_t item) {
    const int64_t index = item / panels;
    PackPanel(isa, source(index), item % panels, packed + index * size, 0, first.depth);
  });
}

void MultiplyAll(const Context& context, int64_t count,
                 absl::FunctionRef<Product(int64_t)> product) {
  if (count == 0) return;
  const Isa isa = IsaOf(context);
  const Product first = product(0);
  ForEachPanel(context, {count, first.rows, first.columns, first.depth},
               [&](int64_t index, int64_t panel, int64_t begin, int64_t end) {
                 MultiplyPanel(isa, count == 1 ? first : product(index), panel, begin, end);
               });
}

void ForEachPanel(const Context& context, const ProductSizes& sizes,
                  absl::FunctionRef<void(int64_t, int64_t, int64_t, int64_t)> multiply) {
  const auto [count, rows, columns, depth] = sizes;
  const int64_t panels = PanelLayoutOf(IsaOf(context)).count(columns);
  if (rows == 0 || panels == 0) return;

  // Threads pay off from about five microseconds of arithmetic, or of reading weights.
  constexpr double kWorthThreads = 256 << 10;
  const double work =
      static_cast<double>(count * std::max(rows, kTileRows)) * static_cast<double>(depth * columns);
  const int64_t threads = work < kWorthThreads ? 1 : context.threads();
  const int64_t tiles = CeilDiv(rows, kTileRows);
  int64_t blocks = CeilDiv(rows, RowsPerBlock(sizes));
  // If there are few tasks, their number must be a multiple of the thread count. If there are many,
  // work stealing balances the threads.
  while (blocks < tiles && count * panels * blocks < 8 * threads &&
         count * panels * blocks % threads != 0) {
    ++blocks;
  }

  // A thread takes consecutive tasks, so they are ordered to share a block of the larger operand.
  const bool by_rows = rows > columns;
  const auto task = [&](int64_t index, int /*worker*/) {
    const int64_t within = index % (panels * blocks);
    const int64_t block = by_rows ? within / panels : within % blocks;
    const int64_t panel = by_rows ? within % panels : within / blocks;
    const auto start = [&](int64_t b) {
      return std::min(tiles * b / blocks * kTileRows, sizes.rows);
    };
    multiply(index / (panels * blocks), panel, start(block), start(block + 1));
  };
  if (threads > 1) return context.ParallelFor(count * panels * blocks, task);
  for (int64_t index = 0; index < count * panels * blocks; ++index) task(index, 0);
}

}  // namespace tenon::cpu
