#include "providers/cpu/matmul/gemm_panel.h"

#include <algorithm>
#include <cmath>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/matmul/gemm_panel_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "hwy/cache_control.h"
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// Two FMA ports with four cycles of latency need eight independent sums. A tile of six rows by two
// vectors has twelve, and leaves four of sixteen registers for the operands. With thirty-two
// registers, four vectors fit. Either way a step has more FMAs than loads, and six rows of A fit
// into an eight-way cache whatever their stride.
constexpr int kVectors = kRegisters >= 32 ? 4 : 2;
constexpr int64_t kWidth = kVectors * kLanes;

// The depth is processed in blocks of at most this many rows of the panel. Every tile reads the
// block again, so it must stay in the level-2 cache, beside the rows of A and the next block, which
// is being prefetched.
constexpr int64_t kMaxDepth = 768;
// A matrix B of up to this many floats is assumed to stay in the cache.
constexpr int64_t kCachedWeights = 32 << 10;

struct Tile {
  const float* a[kTileRows];
  std::span<const int64_t> runs;
  int64_t run_length;
  const float* b;
  const char* prefetch;
  int64_t prefetch_step;

  float* c;
  int64_t c_stride;
  int64_t c_lead;     // How many elements ahead C is prefetched.
  size_t last_lanes;  // How many lanes of the last vector are columns of C.
  const float* bias;
  const float* addend;
  float low;
  float high;
};

template <int kRows, int kColumns, class LastLanes>
HWY_INLINE void StoreTile(const Tile& tile, const Vector (&sums)[kRows][kColumns], LastLanes last) {
  const Vector low = Splat(tile.low);
  const Vector high = Splat(tile.high);
  const float* addend = tile.addend;
  const int64_t stride = tile.c_stride;
  float* c = tile.c;
  const auto store = [&](Vector sum, int64_t offset, auto lanes) TENON_INLINE_LAMBDA {
    if (addend != nullptr) sum = hn::Add(sum, lanes.Load(addend + offset));
    lanes.Store(Bound(sum, low, high), c + offset);
  };
  TENON_UNROLL
  for (int i = 0; i < kRows; ++i) {
    TENON_UNROLL
    for (int j = 0; j < kColumns - 1; ++j) store(sums[i][j], i * stride + j * kLanes, Whole());
    store(sums[i][kColumns - 1], i * stride + (kColumns - 1) * kLanes, last);
  }
}

// How often the loop over the depth is unrolled. One step of a narrow tile is so short that
// counting and prefetching in every step would slow it down.
constexpr int64_t StepsPerRound(int64_t vectors) { return vectors <= 2 ? 2 : 1; }

template <int kRows, int kColumns>
void MultiplyTile(const Tile& tile) {
  Vector sums[kRows][kColumns];
  const float* ahead = (tile.addend != nullptr ? tile.addend : tile.c) + tile.c_lead;
  TENON_UNROLL
  for (int i = 0; i < kRows; ++i) {
    TENON_UNROLL
    for (int j = 0; j < kColumns; ++j) {
      sums[i][j] = Whole::Load(tile.bias + j * kLanes);
      hwy::Prefetch(ahead + i * tile.c_stride + j * kLanes);
    }
  }
  const float* b = tile.b;
  const auto step = [&](int64_t k) TENON_INLINE_LAMBDA {
    Vector weights[kColumns];
    TENON_UNROLL
    for (int j = 0; j < kColumns; ++j) weights[j] = hn::Load(Floats(), b + j * kLanes);
    b += kColumns * kLanes;
    TENON_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const Vector value = Splat(tile.a[i][k]);
      TENON_UNROLL
      for (int j = 0; j < kColumns; ++j) sums[i][j] = hn::MulAdd(value, weights[j], sums[i][j]);
    }
  };
  constexpr int64_t kSteps = StepsPerRound(kColumns);
  const char* prefetch = tile.prefetch;
  for (int64_t k : tile.runs) {
    const int64_t end = k + tile.run_length;
    for (; k + kSteps <= end; k += kSteps) {
      hwy::Prefetch(prefetch);
      prefetch += tile.prefetch_step;
      TENON_UNROLL
      for (int i = 0; i < kSteps; ++i) step(k + i);
    }
    for (; kSteps > 1 && k < end; ++k) step(k);
  }
  if (tile.last_lanes == kLanes) {
    StoreTile(tile, sums, Whole());
  } else {
    StoreTile(tile, sums, Partial{tile.last_lanes});
  }
}

template <size_t... kIndex>
constexpr auto TileFunctions(std::index_sequence<kIndex...> /*indices*/) {
  return std::array{MultiplyTile<kIndex % kTileRows + 1, kIndex / kTileRows + 1>...};
}
constexpr auto kTileFunctions = TileFunctions(std::make_index_sequence<kTileRows * kVectors>());

// Computes one panel of a product, for a range of its rows.
class PanelProduct {
 public:
  PanelProduct(const Product& product, int64_t panel, int64_t begin, int64_t end)
      : product_(product),
        first_column_(panel * kWidth),
        columns_(std::min(kWidth, product.columns - first_column_)),
        vectors_(CeilDiv(columns_, kLanes)),
        begin_(begin),
        end_(end),
        b_(product.b + first_column_ * (product.depth + product.b_spare_rows)) {}

  // Splits the depth into blocks of similar size. A block is several whole runs, or a piece of one.
  void Run(Isa isa) {
    static constexpr int64_t kOneRun[] = {0};
    const std::span<const int64_t> runs = product_.runs.empty() ? kOneRun : product_.runs;
    const int64_t count = std::ssize(runs);
    if (product_.depth <= kMaxDepth) return RunBlock(isa, runs, 0, product_.depth / count);
    const int64_t length = product_.depth / count;
    const int64_t piece = CeilDiv(length, CeilDiv(length, kMaxDepth));
    const int64_t group = CeilDiv(count, CeilDiv(count, piece < length ? 1 : kMaxDepth / length));
    for (int64_t run = 0; run < count; run += group) {
      for (int64_t start = 0; start < length; start += piece) {
        RunBlock(isa, runs.subspan(run, std::min(group, count - run)), start,
                 std::min(piece, length - start));
      }
    }
  }

 private:
  void RunBlock(Isa isa, std::span<const int64_t> runs, int64_t start, int64_t length) {
    const int64_t depth = std::ssize(runs) * length;
    const bool is_first = done_ == 0;
    done_ += depth;
    const Epilogue& epilogue = product_.epilogue;
    const Activation activation = done_ == product_.depth ? epilogue.activation : Activation();
    const float* addend = is_first ? epilogue.residual : product_.c;
    HWY_ALIGN float bias[kWidth] = {};
    if (is_first && epilogue.bias != nullptr) {
      std::copy_n(epilogue.bias + first_column_, columns_, bias);
    }

    // The weights come from main memory, and the data after this block of B is needed next. Each
    // tile prefetches a share of that data.
    constexpr int64_t kLine = 64;
    const int64_t steps = StepsPerRound(vectors_);
    const int64_t round_bytes = steps * vectors_ * kLanes * static_cast<int64_t>(sizeof(float));
    int64_t tiles = CeilDiv(end_ - begin_, kTileRows);
    Tile tile;
    tile.runs = runs;
    tile.run_length = length;
    tile.b = b_;
    b_ += depth * vectors_ * kLanes;
    tile.prefetch = reinterpret_cast<const char*>(b_);
    tile.prefetch_step = std::min(kLine, CeilDiv(round_bytes, tiles));
    tile.c_stride = product_.c_stride;
    // In a tall product, B stays in the cache while A and C come from main memory, so those two are
    // prefetched instead.
    const bool is_tall =
        product_.depth * product_.columns <= kCachedWeights && product_.rows >= 8 * kTileRows;
    tile.c_lead = is_tall ? kTileRows * product_.c_stride : 0;
    const int64_t tile_bytes =
        (is_tall ? RowStart(1) - RowStart(0) : 0) * kTileRows * static_cast<int64_t>(sizeof(float));
    const bool prefetches_a = is_tall && first_column_ == 0;
    if (prefetches_a) {
      tile.prefetch_step =
          std::min(kLine, CeilDiv(tile_bytes * steps, std::max<int64_t>(depth, 1)));
    }
    tile.last_lanes = static_cast<size_t>(columns_ - (vectors_ - 1) * kLanes);
    tile.bias = bias;
    tile.low = activation.low;
    tile.high = activation.high;

    for (int64_t row = begin_; row < end_; --tiles) {
      // The last two tiles split their rows evenly, since a very short tile would stall on its
      // loads.
      const int64_t rows = tiles == 2 ? CeilDiv(end_ - row, 2) : std::min(kTileRows, end_ - row);
      for (int64_t i = 0; i < rows; ++i) tile.a[i] = product_.a + RowStart(row + i) + start;
      if (prefetches_a) {
        tile.prefetch = reinterpret_cast<const char*>(tile.a[0] + runs.back()) + 2 * tile_bytes;
      }
      const int64_t offset = row * product_.c_stride + first_column_;
      tile.c = product_.c + offset;
      tile.addend = addend != nullptr ? addend + offset : nullptr;
      kTileFunctions[(vectors_ - 1) * kTileRows + rows - 1](tile);
      if (activation.needs_pass()) {
        Activate(isa, activation, tile.c, tile.c, columns_, rows, tile.c_stride);
      }
      tile.prefetch += tile.prefetch_step * depth / steps;
      row += rows;
    }
  }

  int64_t RowStart(int64_t row) const {
    return product_.row_starts != nullptr ? product_.row_starts[row] : row * product_.a_stride;
  }

  const Product& product_;
  const int64_t first_column_;
  const int64_t columns_;
  const int64_t vectors_;
  const int64_t begin_;
  const int64_t end_;
  const float* b_;
  int64_t done_ = 0;  // How much of the depth has been summed.
};

PanelLayout Layout() { return {kLanes, kWidth}; }

void Multiply(Isa isa, const Product& product, int64_t panel, int64_t begin, int64_t end) {
  if (begin < end) PanelProduct(product, panel, begin, end).Run(isa);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

PanelLayout PanelLayoutOf(Isa isa) { return TENON_DISPATCH(isa, Layout)(); }

void MultiplyPanel(Isa isa, const Product& product, int64_t panel, int64_t begin, int64_t end) {
  TENON_DISPATCH(isa, Multiply)(isa, product, panel, begin, end);
}

}  // namespace tenon::cpu
#endif
