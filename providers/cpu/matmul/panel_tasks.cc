#include "providers/cpu/matmul/panel_tasks.h"

#include <algorithm>

#include "providers/cpu/matmul/gemm_panel.h"

namespace tenon::cpu {
namespace {

// Enough rows to repay loading a panel, and few enough to keep a block of A in the cache.
int64_t RowsPerBlock(const ProductSizes& sizes) {
  constexpr int64_t kCachedWords = 64 << 10;
  const bool weights_stay_cached = sizes.depth * sizes.columns <= kCachedWords;
  return (weights_stay_cached ? 8 : 48) * kTileRows;
}

}  // namespace

void ForEachPanel(const Context& context, const ProductSizes& sizes,
                  absl::FunctionRef<void(int64_t, int64_t, int64_t, int64_t)> multiply) {
  const auto [count, rows, columns, depth] = sizes;
  const int64_t panels = PanelLayoutOf(IsaOf(context)).count(columns);
  if (rows == 0 || panels == 0) return;

  // About five microseconds of arithmetic, or of reading weights.
  constexpr double kWorthThreads = 256 << 10;
  const double work =
      static_cast<double>(count * std::max(rows, kTileRows)) * static_cast<double>(depth * columns);
  const int64_t threads = work < kWorthThreads ? 1 : context.threads();
  const int64_t tiles = CeilDiv(rows, kTileRows);
  int64_t blocks = CeilDiv(rows, RowsPerBlock(sizes));
  // A few tasks must divide evenly among the threads; with many, stealing evens them out.
  while (blocks < tiles && count * panels * blocks < 8 * threads &&
         count * panels * blocks % threads != 0) {
    ++blocks;
  }

  // Neighbouring tasks, which one thread takes, share the larger operand.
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
