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

// A matrix B of up to this many floats is assumed to stay in the cache.
constexpr int64_t kCachedWeights = 32 << 10;

constexpr int64_t kLine = 64;

struct Tile {
  const float* a[kTileRows];
  std::span<const int64_t> runs;
  int64_t run_length;
  const void* b;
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

HWY_INLINE Vector LoadWeights(const float* b) { return hn::Load(Floats(), b); }
template <class Half>
HWY_INLINE Vector LoadWeights(const Half* b) {
  return hn::PromoteTo(Floats(), hn::LoadU(hn::Rebind<Half, Floats>(), b));
}

// B is the type of the weights.
template <class B, int kRows, int kColumns>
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
  const auto* b = static_cast<const B*>(tile.b);
  const auto step = [&](int64_t k) TENON_INLINE_LAMBDA {
    Vector weights[kColumns];
    TENON_UNROLL
    for (int j = 0; j < kColumns; ++j) weights[j] = LoadWeights(b + j * kLanes);
    b += kColumns * kLanes;
    TENON_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const Vector value = Splat(tile.a[i][k]);
      TENON_UNROLL
      for (int j = 0; j < kColumns; ++j) sums[i][j] = hn::MulAdd(value, weights[j], sums[i][j]);
    }
  };
  constexpr int64_t kSteps = StepsPerRound(kColumns);
  // A short tile is often the only one, and so has the time and the need to prefetch all that it
  // reads.
  constexpr int64_t kPrefetched = kRows <= 4 ? kSteps * kColumns * kLanes * sizeof(B) : 1;
  const char* prefetch = tile.prefetch;
  for (int64_t k : tile.runs) {
    const int64_t end = k + tile.run_length;
    for (; k + kSteps <= end; k += kSteps) {
      TENON_UNROLL
      for (int64_t line = 0; line < kPrefetched; line += kLine) hwy::Prefetch(prefetch + line);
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

using TileFunction = void (*)(const Tile&);

// A table has the functions for each number of rows, for tiles of kFewest vectors and then for the
// wider ones.
template <class B, int kFewest, size_t... kIndex>
constexpr auto TileFunctions(std::index_sequence<kIndex...> /*indices*/) {
  return std::array{MultiplyTile<B, kIndex % kTileRows + 1, kIndex / kTileRows + kFewest>...};
}
constexpr auto kFloatTiles =
    TileFunctions<float, 1>(std::make_index_sequence<kTileRows * kVectors>());
template <class Half>
constexpr auto kHalfTiles = TileFunctions<Half, kVectors>(std::make_index_sequence<kTileRows>());

// Computes one panel of a product, for a range of its rows.
class PanelProduct {
 public:
  PanelProduct(const Product& product, const PanelTask& task, const void* panel)
      : product_(product),
        task_(task),
        first_column_(task.panel * kWidth),
        columns_(std::min(kWidth, product.columns - first_column_)),
        vectors_(CeilDiv(columns_, kLanes)),
        tiles_(kFloatTiles.data() + (vectors_ - 1) * kTileRows),
        b_(static_cast<const char*>(panel)),
        row_bytes_(vectors_ * kLanes * static_cast<int64_t>(sizeof(float))) {}

  void WidenInRegisters(const TileFunction* half_tiles) {
    tiles_ = half_tiles;
    row_bytes_ /= 2;
  }
  void Expand(const EncodedPanel& panel) {
    encoded_ = &panel;
    row_bytes_ = panel.row_bytes;
  }

  // Splits the depth into blocks of similar size. A block is several whole runs, or a piece of one.
  HWY_NOINLINE void Run(Isa isa) {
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
    if (encoded_ != nullptr) encoded_->expand(done_, depth, task_.buffer);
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
    const int64_t steps = StepsPerRound(vectors_);
    const int64_t round_bytes = steps * row_bytes_;
    const int64_t end = task_.end;
    int64_t tiles = CeilDiv(end - task_.begin, kTileRows);
    Tile tile;
    tile.runs = runs;
    tile.run_length = length;
    tile.b = encoded_ != nullptr ? static_cast<const void*>(task_.buffer) : b_;
    b_ += depth * row_bytes_;
    tile.prefetch = b_;
    tile.prefetch_step = std::min(kLine, CeilDiv(round_bytes, tiles));
    if (tiles == 1 && encoded_ == nullptr) {
      tile.prefetch = static_cast<const char*>(tile.b) + kStreamingLead;
      tile.prefetch_step = round_bytes;
    }
    tile.c_stride = product_.c_stride;
    // In a tall product, B stays in the cache while A and C come from main memory, so those two are
    // prefetched instead.
    const bool is_tall =
        product_.depth * product_.columns <= kCachedWeights && product_.rows >= 8 * kTileRows;
    tile.c_lead = is_tall ? kTileRows * product_.c_stride : 0;
    const int64_t row_step = is_tall ? product_.row(1) - product_.row(0) : 0;
    const int64_t tile_bytes = row_step * kTileRows * static_cast<int64_t>(sizeof(float));
    const bool prefetches_a = is_tall && first_column_ == 0;
    if (prefetches_a) {
      tile.prefetch_step =
          std::min(kLine, CeilDiv(tile_bytes * steps, std::max<int64_t>(depth, 1)));
    }
    tile.last_lanes = static_cast<size_t>(columns_ - (vectors_ - 1) * kLanes);
    tile.bias = bias;
    tile.low = activation.low;
    tile.high = activation.high;

    for (int64_t row = task_.begin; row < end; --tiles) {
      // The last two tiles split their rows evenly, since a very short tile would stall on its
      // loads.
      const int64_t rows = tiles == 2 ? CeilDiv(end - row, 2) : std::min(kTileRows, end - row);
      for (int64_t i = 0; i < rows; ++i) tile.a[i] = product_.row(row + i) + start;
      if (prefetches_a) {
        tile.prefetch = reinterpret_cast<const char*>(tile.a[0] + runs.back()) + 2 * tile_bytes;
      }
      const int64_t offset = row * product_.c_stride + first_column_;
      tile.c = product_.c + offset;
      tile.addend = addend != nullptr ? addend + offset : nullptr;
      tiles_[rows - 1](tile);
      if (activation.needs_pass()) {
        Activate(isa, activation, tile.c, tile.c, columns_, rows, tile.c_stride);
      }
      tile.prefetch += tile.prefetch_step * depth / steps;
      row += rows;
    }
  }

  const Product& product_;
  const PanelTask& task_;
  const int64_t first_column_;
  const int64_t columns_;
  const int64_t vectors_;
  const TileFunction* tiles_;
  const char* b_;  // The rows of the panel that have not been summed yet.
  int64_t row_bytes_;
  const EncodedPanel* encoded_ = nullptr;
  int64_t done_ = 0;  // How much of the depth has been summed.
};

PanelLayout Layout() { return {kLanes, kWidth}; }

void MultiplyFloats(Isa isa, const Product& product, const PanelTask& task, const float* panel) {
  PanelProduct(product, task, panel).Run(isa);
}

void MultiplyHalves(Isa isa, const Product& product, const PanelTask& task, ElementType type,
                    const uint16_t* panel) {
  PanelProduct halves(product, task, panel);
  halves.WidenInRegisters(type == kFloat16 ? kHalfTiles<hwy::float16_t>.data()
                                           : kHalfTiles<hwy::bfloat16_t>.data());
  halves.Run(isa);
}

void MultiplyEncoded(Isa isa, const Product& product, const PanelTask& task,
                     const EncodedPanel& panel) {
  PanelProduct encoded(product, task, panel.data);
  encoded.Expand(panel);
  encoded.Run(isa);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

PanelLayout PanelLayoutOf(Isa isa) { return TENON_DISPATCH(isa, Layout)(); }

void MultiplyPanel(Isa isa, const Product& product, const PanelTask& task, const float* panel) {
  TENON_DISPATCH(isa, MultiplyFloats)(isa, product, task, panel);
}

void MultiplyHalfPanel(Isa isa, const Product& product, const PanelTask& task, ElementType type,
                       const uint16_t* panel) {
  TENON_DISPATCH(isa, MultiplyHalves)(isa, product, task, type, panel);
}

void MultiplyEncodedPanel(Isa isa, const Product& product, const PanelTask& task,
                          const EncodedPanel& panel) {
  TENON_DISPATCH(isa, MultiplyEncoded)(isa, product, task, panel);
}

}  // namespace tenon::cpu
#endif
