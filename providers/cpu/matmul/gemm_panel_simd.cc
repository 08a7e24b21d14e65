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

constexpr int64_t kLine = 64;

// Consecutive tiles of one panel. Computing a tile moves these fields on to the next.
struct Tiles {
  const float* a;
  const int64_t* row_starts;  // As in Product.
  int64_t a_stride;
  std::span<const int64_t> runs;
  int64_t run_length;
  const void* b;
  // A tile prefetches from `prefetch` on, or else from `a_lead` bytes after its first row of A.
  const char* prefetch;
  int64_t a_lead;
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

// Moves a pointer on, in a way that the compiler cannot see through. It would otherwise work out
// all addresses of a tile ahead and spill them, which takes as long as a shallow tile's arithmetic.
template <class T>
HWY_INLINE void Advance(T*& pointer, int64_t elements) {
  pointer += elements;
  asm volatile("" : "+r"(pointer));
}

template <int kRows, int kColumns, class LastLanes>
HWY_INLINE void StoreTile(Tiles& tiles, Vector (&sums)[kRows][kColumns], LastLanes last) {
  constexpr int kLast = kColumns - 1;
  const int64_t stride = tiles.c_stride;
  if (const float* addend = tiles.addend; addend != nullptr) {
    TENON_UNROLL
    for (auto& row : sums) {
      TENON_UNROLL
      for (int j = 0; j < kLast; ++j) row[j] = hn::Add(row[j], Whole::Load(addend + j * kLanes));
      row[kLast] = hn::Add(row[kLast], last.Load(addend + kLast * kLanes));
      Advance(addend, stride);
    }
    tiles.addend = addend;
  }
  const Vector low = Splat(tiles.low);
  const Vector high = Splat(tiles.high);
  float* c = tiles.c;
  TENON_UNROLL
  for (const auto& row : sums) {
    TENON_UNROLL
    for (int j = 0; j < kLast; ++j) Whole::Store(Bound(row[j], low, high), c + j * kLanes);
    last.Store(Bound(row[kLast], low, high), c + kLast * kLanes);
    Advance(c, stride);
  }
  tiles.c = c;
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
HWY_INLINE void MultiplyTile(Tiles& tiles) {
  const float* a[kRows];
  if (tiles.row_starts != nullptr) {
    TENON_UNROLL
    for (int i = 0; i < kRows; ++i) a[i] = tiles.a + tiles.row_starts[i];
    tiles.row_starts += kRows;
  } else {
    const float* next = tiles.a;
    TENON_UNROLL
    for (const float*& row : a) {
      row = next;
      Advance(next, tiles.a_stride);
    }
    tiles.a = next;
  }
  Vector sums[kRows][kColumns];
  const float* ahead = (tiles.addend != nullptr ? tiles.addend : tiles.c) + tiles.c_lead;
  TENON_UNROLL
  for (auto& row : sums) {
    TENON_UNROLL
    for (int j = 0; j < kColumns; ++j) {
      row[j] = Whole::Load(tiles.bias + j * kLanes);
      hwy::Prefetch(ahead + j * kLanes);
    }
    Advance(ahead, tiles.c_stride);
  }
  const auto* b = static_cast<const B*>(tiles.b);
  const auto step = [&](int64_t k) TENON_INLINE_LAMBDA {
    Vector weights[kColumns];
    TENON_UNROLL
    for (int j = 0; j < kColumns; ++j) weights[j] = LoadWeights(b + j * kLanes);
    b += kColumns * kLanes;
    TENON_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const Vector value = Splat(a[i][k]);
      TENON_UNROLL
      for (int j = 0; j < kColumns; ++j) sums[i][j] = hn::MulAdd(value, weights[j], sums[i][j]);
    }
  };
  constexpr int64_t kSteps = StepsPerRound(kColumns);
  // A short tile is often the only one, and so has the time and the need to prefetch all that it
  // reads.
  constexpr int64_t kPrefetched = kRows <= 4 ? kSteps * kColumns * kLanes * sizeof(B) : 1;
  const char* prefetch =
      tiles.a_lead != 0 ? reinterpret_cast<const char*>(a[0]) + tiles.a_lead : tiles.prefetch;
  const int64_t prefetch_step = tiles.prefetch_step;
  for (int64_t k : tiles.runs) {
    const int64_t last = k + tiles.run_length - kSteps;
    for (; k <= last; k += kSteps) {
      TENON_UNROLL
      for (int64_t line = 0; line < kPrefetched; line += kLine) hwy::Prefetch(prefetch + line);
      prefetch += prefetch_step;
      TENON_UNROLL
      for (int i = 0; i < kSteps; ++i) step(k + i);
    }
    if (kSteps > 1 && k == last + 1) step(k);
  }
  tiles.prefetch = prefetch;
  if (tiles.last_lanes == kLanes) {
    StoreTile(tiles, sums, Whole());
  } else {
    StoreTile(tiles, sums, Partial{tiles.last_lanes});
  }
}

template <class B, int kRows, int kColumns>
void MultiplyTiles(Tiles& tiles, int64_t count) {
  do {
    MultiplyTile<B, kRows, kColumns>(tiles);
  } while (kRows == kTileRows && --count > 0);
}

// Computes `count` tiles. Only the function for the full height takes more than one.
using TileFunction = void (*)(Tiles& tiles, int64_t count);

// A table has the functions for each number of rows, for tiles of kFewest vectors and then for the
// wider ones.
template <class B, int kFewest, size_t... kIndex>
constexpr auto TileFunctions(std::index_sequence<kIndex...> /*indices*/) {
  return std::array{MultiplyTiles<B, kIndex % kTileRows + 1, kIndex / kTileRows + kFewest>...};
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
    const int64_t length = count == 1 ? product_.depth : product_.depth / count;
    if (product_.depth <= kMaxDepth) return RunBlock(isa, runs, 0, length);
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
    static constexpr float kZeros[kWidth] = {};
    const float* bias =
        is_first && epilogue.bias != nullptr ? epilogue.bias + first_column_ : kZeros;
    HWY_ALIGN float padded_bias[kWidth];
    if (bias != kZeros && columns_ % kLanes != 0) {
      ForEachVector(columns_, [&](int64_t j, auto lanes) TENON_INLINE_LAMBDA {
        Whole::Store(lanes.Load(bias + j), padded_bias + j);
      });
      bias = padded_bias;
    }
    const int64_t offset = task_.begin * product_.c_stride + first_column_;
    const bool has_starts = product_.row_starts != nullptr;
    Tiles tiles = {.a = (has_starts ? product_.a : product_.row(task_.begin)) + start,
                   .row_starts = has_starts ? product_.row_starts + task_.begin : nullptr,
                   .a_stride = product_.a_stride,
                   .runs = runs,
                   .run_length = length,
                   .b = encoded_ != nullptr ? static_cast<const void*>(task_.buffer) : b_,
                   .prefetch = nullptr,
                   .a_lead = 0,
                   .prefetch_step = 0,
                   .c = product_.c + offset,
                   .c_stride = product_.c_stride,
                   .c_lead = 0,
                   .last_lanes = static_cast<size_t>(columns_ - (vectors_ - 1) * kLanes),
                   .bias = bias,
                   .addend = addend != nullptr ? addend + offset : nullptr,
                   .low = activation.low,
                   .high = activation.high};
    b_ += depth * row_bytes_;
    PlanPrefetching(depth, tiles);

    // A pass of the activation follows while the results are in the level-1 cache.
    constexpr int64_t kTilesPerPass = 8;
    for (int64_t left = task_.end - task_.begin; left > 0;) {
      // The last two tiles split their rows evenly, since a very short tile would stall on its
      // loads.
      const int64_t whole = left / kTileRows - (left % kTileRows != 0 ? 1 : 0);
      const int64_t count = std::clamp<int64_t>(whole, 1, kTilesPerPass);
      const int64_t rows = whole > 0 ? kTileRows : left > kTileRows ? CeilDiv(left, 2) : left;
      float* c = tiles.c;
      tiles_[rows - 1](tiles, count);
      if (activation.needs_pass()) {
        const int64_t joined = tiles.c_stride == columns_ ? count * rows : 1;
        Activate(isa, activation, c, c, joined * columns_, count * rows / joined, tiles.c_stride);
      }
      left -= count * rows;
    }
  }

  void PlanPrefetching(int64_t depth, Tiles& tiles) const {
    const int64_t steps = StepsPerRound(vectors_);
    // In a tall product, B stays in the cache while A and C come from main memory, so those two are
    // prefetched.
    const float* next_a = product_.next_a;
    const int64_t cached = ProcessorCaches().level2 / (next_a != nullptr ? 4 : 8);
    if (product_.rows >= 8 * kTileRows && product_.depth * product_.columns <= cached) {
      tiles.c_lead = kTileRows * product_.c_stride;
      if (first_column_ == 0) {
        constexpr int64_t kFloat = sizeof(float);
        const int64_t tile_bytes = (product_.row(1) - product_.row(0)) * kTileRows * kFloat;
        tiles.a_lead = next_a != nullptr ? reinterpret_cast<intptr_t>(next_a) -
                                               reinterpret_cast<intptr_t>(product_.a)
                                         : tiles.runs.back() * kFloat + 2 * tile_bytes;
        tiles.prefetch = b_;
        tiles.prefetch_step =
            std::min(kLine, CeilDiv(tile_bytes * steps, std::max<int64_t>(depth, 1)));
        return;
      }
    }
    // The weights come from main memory, and the data after this block of B is needed next. Each
    // tile prefetches a share of that data.
    const int64_t count = CeilDiv(task_.end - task_.begin, kTileRows);
    if (count == 1 && encoded_ == nullptr) {
      tiles.prefetch = static_cast<const char*>(tiles.b) + kStreamingLead;
      tiles.prefetch_step = steps * row_bytes_;
    } else {
      tiles.prefetch = b_;
      tiles.prefetch_step =
          std::min(kLine, CeilDiv(steps * row_bytes_, std::max<int64_t>(count, 1)));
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
