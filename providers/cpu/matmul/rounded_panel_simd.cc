#include "providers/cpu/matmul/rounded_panel.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/matmul/rounded_panel_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "hwy/cache_control.h"
#include "providers/cpu/quantize/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// The tile has the same shape as in gemm_panel_simd.cc, for the same reasons.
constexpr int kVectors = kRegisters >= 32 ? 4 : 2;
constexpr int64_t kWidth = kVectors * kLanes;

// A block of the depth has at most this many rows of words, as in float32, and this many segments.
constexpr int64_t kBlockPairs = 768;
constexpr int64_t kBlockSegments = 32;

struct Segment {
  int64_t start;  // Its offset in a row of A.
  int64_t steps;  // How many of its pairs are in use.
};

struct Tile {
  const float* a[kTileRows];  // The entries after `rows` repeat the last row.
  int64_t rows;
  std::span<const Segment> segments;
  int64_t pairs;
  const float* b;
  const float* scales;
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

// Multiplies one segment of the tile's rows by the weights from `b` on, and calls `use(i, j,
// totals)` for each vector of the results. `earlier` has the totals of the earlier segments.
template <bool kHasDots, int kRows, int kColumns, class Use>
HWY_INLINE void SumSegment(const Tile& tile, Segment segment, const float* b, const char* prefetch,
                           const float* earlier, const Use& use) {
  IntVector sums[kRows][kColumns];
  TENON_UNROLL
  for (int i = 0; i < kRows * kColumns; ++i) sums[i / kColumns][i % kColumns] = SplatInt(0);
  int64_t k = segment.start;
  do {
    // A short tile is often the only one, and must then prefetch all that it reads.
    TENON_UNROLL
    for (int64_t line = 0; line < (kRows <= 4 ? 4 * kLanes * kColumns : 1); line += 64) {
      hwy::Prefetch(prefetch + line);
    }
    prefetch += tile.prefetch_step;
    IntVector weights[kColumns];
    TENON_UNROLL
    for (int j = 0; j < kColumns; ++j, b += kLanes) {
      weights[j] = hn::BitCast(Ints(), hn::Load(Floats(), b));
    }
    TENON_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const IntVector word = SplatWord(tile.a[i] + k);
      TENON_UNROLL
      for (int j = 0; j < kColumns; ++j) {
        sums[i][j] = kHasDots ? DotShortsAtOnce(sums[i][j], word, weights[j])
                              : DotShorts(sums[i][j], word, weights[j]);
      }
    }
  } while (++k < segment.start + segment.steps);

  Vector totals[kRows][kColumns];
  TENON_UNROLL
  for (int i = 0; i < kRows; ++i) {
    const Vector scale = Splat(tile.a[i][segment.start + tile.pairs]);
    TENON_UNROLL
    for (int j = 0; j < kColumns; ++j) {
      totals[i][j] = hn::MulAdd(hn::ConvertTo(Floats(), sums[i][j]), scale,
                                Whole::Load(earlier + i * kWidth + j * kLanes));
    }
  }
  use(totals);
}

template <int kRows, int kColumns, class LastLanes>
HWY_INLINE void StoreTile(const Tile& tile, const Vector (&totals)[kRows][kColumns],
                          LastLanes last) {
  const Vector low = Splat(tile.low);
  const Vector high = Splat(tile.high);
  const float* scales = tile.scales;
  const float* bias = tile.bias;
  const float* addend = tile.addend;
  const int64_t stride = tile.c_stride;
  const int64_t rows = tile.rows;
  float* c = tile.c;
  TENON_UNROLL
  for (int i = 0; i < kRows; ++i, c += stride) {
    if (i == kRows - 1 && rows < kRows) break;
    const auto store = [&](int j, auto lanes) TENON_INLINE_LAMBDA {
      Vector sum = hn::MulAdd(totals[i][j], Whole::Load(scales + j * kLanes),
                              Whole::Load(bias + j * kLanes));
      if (addend != nullptr) sum = hn::Add(sum, lanes.Load(addend + i * stride + j * kLanes));
      lanes.Store(Bound(sum, low, high), c + j * kLanes);
    };
    TENON_UNROLL
    for (int j = 0; j < kColumns - 1; ++j) store(j, Whole());
    store(kColumns - 1, last);
  }
}

HWY_ALIGN constexpr float kNoTotals[kTileRows * kWidth] = {};

// Returns false, and stores nothing, if a segment of A was not rounded.
template <bool kHasDots, int kRows, int kColumns>
bool MultiplyTile(const Tile& tile) {
  const float* ahead = (tile.addend != nullptr ? tile.addend : tile.c) + tile.c_lead;
  TENON_UNROLL
  for (int i = 0; i < kRows; ++i, ahead += tile.c_stride) {
    TENON_UNROLL
    for (int j = 0; j < kColumns; ++j) hwy::Prefetch(ahead + j * kLanes);
  }
  HWY_ALIGN float kept[kRows * kWidth];
  const float* earlier = kNoTotals;
  const char* prefetch = tile.prefetch;
  const float* b = tile.b;
  int32_t signs = 0;
  for (const Segment& segment : tile.segments) {
    SumSegment<kHasDots, kRows, kColumns>(
        tile, segment, b, prefetch, earlier, [&](const auto& totals) TENON_INLINE_LAMBDA {
          TENON_UNROLL
          for (int i = 0; i < kRows; ++i) {
            signs |= hwy::BitCastScalar<int32_t>(tile.a[i][segment.start + tile.pairs]);
          }
          if (&segment != &tile.segments.back() || signs < 0) {
            TENON_UNROLL
            for (int i = 0; i < kRows * kColumns; ++i) {
              Whole::Store(totals[i / kColumns][i % kColumns],
                           kept + i / kColumns * kWidth + i % kColumns * kLanes);
            }
          } else if (tile.last_lanes == kLanes) {
            StoreTile(tile, totals, Whole());
          } else {
            StoreTile(tile, totals, Partial{tile.last_lanes});
          }
        });
    earlier = kept;
    b += tile.pairs * kColumns * kLanes;
    prefetch += segment.steps * tile.prefetch_step;
  }
  return signs >= 0;
}

// Computes a tile's first row in float32, from the original floats of the segments that have them.
void MultiplyRowInFloats(const Tile& tile, int64_t columns) {
  const int64_t width = CeilDiv(columns, kLanes) * kLanes;
  HWY_ALIGN float totals[kWidth] = {};
  const float* b = tile.b;
  for (const auto [start, steps] : tile.segments) {
    const float* staged = tile.a[0] + start;
    float x[Segments::kLongest] = {};
    if (const float scale = staged[tile.pairs]; std::signbit(scale)) {
      UnroundedSegment original = {};
      std::memcpy(&original, staged, sizeof(original));
      std::copy_n(original.data, original.count, x);
    } else {
      int16_t shorts[Segments::kLongest];
      std::memcpy(shorts, staged, steps * sizeof(float));
      for (int64_t k = 0; k < 2 * steps; ++k) {
        x[k] = static_cast<float>(shorts[k]) * (scale * kScaleShift);
      }
    }
    for (int64_t j = 0; j < width; j += kLanes) {
      const Vector scale = hn::Mul(Whole::Load(tile.scales + j), Splat(1 / kScaleShift));
      Vector even = Whole::Load(totals + j);
      Vector odd = Splat(0);
      for (int64_t k = 0; k < steps; ++k) {
        const IntVector pair = hn::BitCast(Ints(), Whole::Load(b + k * width + j));
        const auto weight = [&](IntVector high) TENON_INLINE_LAMBDA {
          return hn::Mul(hn::ConvertTo(Floats(), hn::ShiftRight<16>(high)), scale);
        };
        even = hn::MulAdd(Splat(x[2 * k]), weight(hn::ShiftLeft<16>(pair)), even);
        odd = hn::MulAdd(Splat(x[2 * k + 1]), weight(pair), odd);
      }
      Whole::Store(hn::Add(even, odd), totals + j);
    }
    b += tile.pairs * width;
  }
  ForEachVector(columns, [&](int64_t j, auto lanes) TENON_INLINE_LAMBDA {
    Vector sum = hn::Add(Whole::Load(totals + j), Whole::Load(tile.bias + j));
    if (tile.addend != nullptr) sum = hn::Add(sum, lanes.Load(tile.addend + j));
    lanes.Store(Bound(sum, Splat(tile.low), Splat(tile.high)), tile.c + j);
  });
}

using TileFunction = bool (*)(const Tile&);

// There are kernels for tiles of 1, 2, 4 and 6 rows. Entry rows / 2 of each four has an odd number
// of rows rounded up.
constexpr size_t kHeights = 4;
constexpr size_t HeightIndex(int64_t rows) { return rows == 1 ? 0 : (rows + 1) / 2; }

template <bool kHasDots, size_t... kIndex>
constexpr auto TileFunctions(std::index_sequence<kIndex...> /*indices*/) {
  return std::array<TileFunction, sizeof...(kIndex)>{
      MultiplyTile<kHasDots, std::max<int>(1, kIndex % kHeights * 2), kIndex / kHeights + 1>...};
}
template <bool kHasDots>
constexpr auto kTileFunctions =
    TileFunctions<kHasDots>(std::make_index_sequence<kHeights * kVectors>());

// Computes one panel of a product, for a range of its rows.
class PanelProduct {
 public:
  PanelProduct(const Product& product, const PanelTask& task, const RoundedPanel& panel,
               const TileFunction* functions)
      : product_(product),
        task_(task),
        panel_(panel),
        first_column_(task.panel * kWidth),
        columns_(std::min(kWidth, product.columns - first_column_)),
        width_(CeilDiv(columns_, kLanes) * kLanes),
        functions_(functions + (width_ / kLanes - 1) * kHeights) {}

  // Splits the segments into blocks of similar size.
  void Run(Isa isa) const {
    static constexpr int64_t kOneRun[] = {0};
    const std::span<const int64_t> runs = product_.runs.empty() ? kOneRun : product_.runs;
    const int64_t pairs = panel_.segments.pairs;
    const int64_t length = product_.depth / panel_.pieces;
    const int64_t in_piece = CeilDiv(length, 2 * pairs);
    const int64_t last_steps = CeilDiv(length, 2) - (in_piece - 1) * pairs;
    const int64_t total = panel_.pieces * in_piece;
    const int64_t most = std::min(kBlockPairs / pairs, kBlockSegments);
    const int64_t in_block = CeilDiv(total, CeilDiv(total, most));
    const int64_t pieces_in_run = panel_.pieces / std::ssize(runs);
    Segment block[kBlockSegments];
    int64_t done = 0;
    int64_t count = 0;
    for (int64_t start : runs) {
      for (int64_t piece = 0; piece < pieces_in_run; ++piece) {
        for (int64_t i = 0; i < in_piece; ++i, start += pairs + 1) {
          block[count++] = {start, i + 1 < in_piece ? pairs : last_steps};
          if (count < in_block && done + count < total) continue;
          RunBlock(isa, {block, static_cast<size_t>(count)}, done, done + count == total);
          done += std::exchange(count, 0);
        }
      }
    }
  }

 private:
  // `done` counts the segments before this block.
  void RunBlock(Isa isa, std::span<const Segment> segments, int64_t done, bool is_last) const {
    const Epilogue& epilogue = product_.epilogue;
    const Activation activation = is_last ? epilogue.activation : Activation();
    const float* addend = done == 0 ? epilogue.residual : product_.c;
    HWY_ALIGN float bias[kWidth] = {};
    if (done == 0 && epilogue.bias != nullptr) {
      std::copy_n(epilogue.bias + first_column_, columns_, bias);
    }
    const int64_t pairs = panel_.segments.pairs;
    const int64_t steps = std::ssize(segments) * pairs;
    int64_t tiles = CeilDiv(task_.end - task_.begin, kTileRows);
    Tile tile;
    tile.segments = segments;
    tile.pairs = pairs;
    tile.scales = panel_.data;
    tile.b = panel_.data + (1 + done * pairs) * width_;
    // The tiles share the work of prefetching the next block of B.
    tile.prefetch = reinterpret_cast<const char*>(tile.b + steps * width_);
    tile.prefetch_step = std::min<int64_t>(64, CeilDiv(4 * width_, tiles));
    if (tiles == 1) {
      tile.prefetch = reinterpret_cast<const char*>(tile.b) + kStreamingLead;
      tile.prefetch_step = 4 * width_;
    }
    tile.c_lead = 0;
    if (!task_.upcoming.empty()) {
      tile.prefetch = reinterpret_cast<const char*>(task_.upcoming.data());
      tile.prefetch_step =
          std::min<int64_t>(64, CeilDiv(task_.upcoming.size_bytes(), tiles * steps));
      tile.c_lead = kTileRows * product_.c_stride;
    }
    tile.c_stride = product_.c_stride;
    tile.last_lanes = static_cast<size_t>(columns_ - width_ + kLanes);
    tile.bias = bias;
    tile.low = activation.low;
    tile.high = activation.high;

    const auto place = [&](int64_t row, int64_t rows) {
      for (int64_t i = 0; i < kTileRows; ++i) tile.a[i] = product_.row(row + std::min(i, rows - 1));
      const int64_t offset = row * product_.c_stride + first_column_;
      tile.rows = rows;
      tile.c = product_.c + offset;
      tile.addend = addend != nullptr ? addend + offset : nullptr;
    };
    for (int64_t row = task_.begin; row < task_.end; --tiles) {
      // A very short last tile would stall on its loads, so it gets rows from the one before.
      const int64_t left = task_.end - row;
      const int64_t rows = tiles == 2 && left <= 8 ? 4 : std::min(kTileRows, left);
      place(row, rows);
      float* c = tile.c;
      if (!functions_[HeightIndex(rows)](tile)) {
        for (int64_t i = 0; i < rows; ++i) {
          place(row + i, 1);
          if (!functions_[0](tile)) MultiplyRowInFloats(tile, columns_);
        }
      }
      if (activation.needs_pass()) Activate(isa, activation, c, c, columns_, rows, tile.c_stride);
      tile.prefetch += tile.prefetch_step * steps;
      row += rows;
    }
  }

  const Product& product_;
  const PanelTask& task_;
  const RoundedPanel& panel_;
  const int64_t first_column_;
  const int64_t columns_;
  const int64_t width_;
  const TileFunction* functions_;
};

// Settings::int16_math is false where a table is missing here.
void Multiply(const Settings& settings, const Product& product, const PanelTask& task,
              const RoundedPanel& panel) {
  const TileFunction* functions = nullptr;
#if HWY_ARCH_X86 && HWY_TARGET != HWY_AVX3
  functions = kTileFunctions<false>.data();
#endif
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  if (settings.dot_products) functions = kTileFunctions<true>.data();
#endif
  if (functions != nullptr) PanelProduct(product, task, panel, functions).Run(settings.isa);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void MultiplyRoundedPanel(const Settings& settings, const Product& product, const PanelTask& task,
                          const RoundedPanel& panel) {
  TENON_DISPATCH(settings.isa, Multiply)(settings, product, task, panel);
}

}  // namespace tenon::cpu
#endif
