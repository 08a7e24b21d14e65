#include "providers/cpu/matmul/sparse_product.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "providers/cpu/matmul/gemm_panel.h"

namespace tenon::cpu {
namespace {

// Divides the rows of S into `parts` ranges with about equally many stored values, and returns the
// first row of range `part`. Each row counts as four more values, since even an empty one takes
// time.
int64_t FirstRow(const SparseMatrix& s, int64_t part, int64_t parts) {
  const auto work_before = [&](int64_t group) {
    return s.offsets[std::min(group * 16 / s.block.rows, s.block_rows())] * s.block.size() +
           group * 64;
  };
  const int64_t groups = CeilDiv(s.rows, 16);
  const int64_t wanted = work_before(groups) * part / parts;
  return std::min(s.rows, 16 * *std::ranges::lower_bound(std::views::iota(int64_t{0}, groups + 1),
                                                         wanted, {}, work_before));
}

int64_t CountNonFinite(const float* first, const float* last) {
  return std::count_if(first, last, [](float value) { return !std::isfinite(value); });
}

// Counts the infinities in `x` that are multiplied by a stored value of this row of S.
int64_t InfinitiesMet(const SparseMatrix& s, int64_t row, const float* x) {
  int64_t met = 0;
  for (int64_t e = s.offsets[row / s.block.rows]; e < s.offsets[row / s.block.rows + 1]; ++e) {
    const int64_t first = s.indices[e] * s.block.columns;
    met += CountNonFinite(x + first, x + std::min(first + s.block.columns, s.columns));
  }
  return met;
}

// Writes NaN to each output from `begin` up to `end` for which the dense product would have
// multiplied an omitted zero by an infinity or a NaN. Every epilogue propagates NaN, so this can
// run after the epilogue.
void MultiplySkippedZeros(const SparseProduct& product, const SparseTile& tile, int64_t begin,
                          int64_t end) {
  const SparseMatrix& s = product.s;
  for (int64_t i = tile.first; i < tile.first + tile.count; ++i) {
    const float* x = product.x_row(i);
    const int64_t non_finite = CountNonFinite(x, x + s.columns);
    if (non_finite == 0) continue;
    const bool has_nan =
        std::any_of(x, x + s.columns, [](float value) { return std::isnan(value); });
    for (int64_t row = begin; row < end; ++row) {
      if (has_nan || InfinitiesMet(s, row, x) < non_finite) {
        product.y[i * product.y_stride + row] = NAN;
      }
    }
  }
}

}  // namespace

int64_t SparseTileCount(Isa isa, Caches caches, int64_t depth, int64_t count) {
  // A tile is read in random order, so it must fit into the level-2 cache beside S and Y.
  const int64_t room = caches.level2 * 7 / 16;
  const int64_t lanes = PanelLayoutOf(isa).lanes;
  const int64_t vectors =
      std::clamp<int64_t>(room / ((depth + 1) * lanes), 2, MostTileVectors(isa));
  return CeilDiv(count, vectors * lanes);
}

void MultiplySparse(const Context& context, int64_t count,
                    absl::FunctionRef<SparseProduct(int64_t)> product) {
  // Threads pay off from this many vector multiply-adds, which take about five microseconds.
  constexpr double kWorthThreads = 16 << 10;
  const Isa isa = IsaOf(context);
  const SparseProduct first = product(0);
  const SparseMatrix& s = first.s;
  const int64_t lanes = PanelLayoutOf(isa).lanes;
  const int64_t vectors = CeilDiv(first.count, lanes);
  if (vectors == 0) return;
  const int64_t tiles = SparseTileCount(isa, CachesOf(context), s.columns, first.count);
  const double work = static_cast<double>(count * vectors) *
                      static_cast<double>(s.blocks() * s.block.size() + s.rows);
  const int64_t threads = work < kWorthThreads ? 1 : context.threads();
  const int64_t parts =
      count * tiles >= 8 * threads ? 1 : threads / std::gcd(count * tiles, threads);
  const int64_t buffer_size = TileDepth(s) * CeilDiv(vectors, tiles) * lanes;
  auto* buffers = context.Scratch<float>(threads * buffer_size);
  const auto task = [&](int64_t index, int worker) {
    const SparseProduct own = product(index / parts / tiles);
    const auto start = [&](int64_t tile) {
      return std::min(vectors * tile / tiles * lanes, own.count);
    };
    const int64_t which = index / parts % tiles;
    const SparseTile tile = {start(which), start(which + 1) - start(which),
                             buffers + worker * buffer_size};
    const int64_t begin = FirstRow(s, index % parts, parts);
    const int64_t end = FirstRow(s, index % parts + 1, parts);
    const bool may_be_non_finite = FillSparseTile(isa, own, tile);
    MultiplySparseTile(isa, own, tile, begin, end);
    if (may_be_non_finite && own.zeros_count) MultiplySkippedZeros(own, tile, begin, end);
  };
  if (threads > 1) return context.ParallelFor(count * tiles * parts, task);
  for (int64_t index = 0; index < count * tiles; ++index) task(index, 0);
}

}  // namespace tenon::cpu
