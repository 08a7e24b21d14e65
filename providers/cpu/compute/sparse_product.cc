#include "providers/cpu/compute/sparse_product.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "providers/cpu/simd/gemm_panel.h"

namespace tenon::cpu {
namespace {

// The first row of a part, if all have equal shares of the stored values. An empty row still costs
// as much as a few of those.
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

}  // namespace

int64_t SparseTileCount(Isa isa, int64_t depth, int64_t count) {
  constexpr int64_t kCached = 112 << 10;  // In floats. A tile is read at random, from level 2.
  const int64_t lanes = PanelLayoutOf(isa).lanes;
  const int64_t vectors =
      std::clamp<int64_t>(kCached / ((depth + 1) * lanes), 2, MostTileVectors(isa));
  return CeilDiv(count, vectors * lanes);
}

void MultiplySparse(const Context& context, int64_t count,
                    absl::FunctionRef<SparseProduct(int64_t)> product) {
  constexpr double kWorthThreads = 16 << 10;  // Vectors of products: about five microseconds.
  const Isa isa = IsaOf(context);
  const SparseProduct first = product(0);
  const SparseMatrix& s = first.s;
  const int64_t lanes = PanelLayoutOf(isa).lanes;
  const int64_t vectors = CeilDiv(first.count, lanes);
  if (vectors == 0) return;
  const int64_t tiles = SparseTileCount(isa, s.columns, first.count);
  const double work = static_cast<double>(count * vectors) *
                      static_cast<double>(s.blocks() * s.block.size() + s.rows);
  const int64_t threads = work < kWorthThreads ? 1 : context.threads();
  const int64_t parts =
      count * tiles >= 8 * threads ? 1 : threads / std::gcd(count * tiles, threads);
  const int64_t room = TileDepth(s) * CeilDiv(vectors, tiles) * lanes;
  auto* rooms = context.Scratch<float>(threads * room);
  const auto task = [&](int64_t index, int worker) {
    const SparseProduct own = product(index / parts / tiles);
    const auto start = [&](int64_t tile) {
      return std::min(vectors * tile / tiles * lanes, own.count);
    };
    const int64_t which = index / parts % tiles;
    const SparseTile tile = {start(which), start(which + 1) - start(which), rooms + worker * room};
    FillSparseTile(isa, own, tile);
    MultiplySparseTile(isa, own, tile, FirstRow(s, index % parts, parts),
                       FirstRow(s, index % parts + 1, parts));
  };
  if (threads > 1) return context.ParallelFor(count * tiles * parts, task);
  for (int64_t index = 0; index < count * tiles; ++index) task(index, 0);
}

}  // namespace tenon::cpu
