#include "providers/cpu/quantize/integer_panel.h"

#include <algorithm>
#include <numeric>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/quantize/integer_panel_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "hwy/cache_control.h"
#include "providers/cpu/matmul/gemm_panel.h"
#include "providers/cpu/quantize/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// The tile has the same shape as in gemm_panel_simd.cc, for the same reasons. A panel of bytes is a
// quarter as large as one of floats, so the depth needs no blocking.
constexpr int kVectors = kRegisters >= 32 ? 4 : 2;
constexpr int64_t kWidth = kVectors * kLanes;

using Sums = int32_t[kTileRows][kWidth];

void FinishRows(const Finish& given, const Sums& sums, const int32_t* row_sums, int64_t row,
                int64_t rows, int64_t column, int64_t columns) {
  const Finish finish = given;  // The stores below cannot alias a local copy.
  const ByteLanes bytes(finish.zero);
  ForEachVector(columns, [&](int64_t j, auto lanes) TENON_INLINE_LAMBDA {
    const IntVector offset = hn::LoadU(Ints(), finish.offsets + column + j);
    const Vector scale = Whole::Load(finish.scales + column + j);
    const Vector bias = Whole::Load(finish.bias + column + j);
    for (int64_t i = 0; i < rows; ++i) {
      IntVector sum = hn::Add(hn::Load(Ints(), &sums[i][j]), offset);
      if (finish.zero_points != nullptr) {
        sum = hn::Sub(sum, hn::Mul(hn::LoadU(Ints(), finish.zero_points + column + j),
                                   SplatInt(row_sums[i])));
      }
      const int64_t at = (row + i) * finish.c_stride + column + j;
      const Vector scaled = hn::Mul(hn::ConvertTo(Floats(), sum), scale);
      if (finish.type == kFloat32) {
        Vector real = hn::Add(scaled, bias);
        if (finish.residual != nullptr) real = hn::Add(real, lanes.Load(finish.residual + at));
        lanes.Store(Bound(real, Splat(finish.activation.low), Splat(finish.activation.high)),
                    static_cast<float*>(finish.c) + at);
      } else if (finish.type == kInt32) {
        lanes.Store(hn::BitCast(Floats(), sum), static_cast<float*>(finish.c) + at);
      } else {
        bytes.Store(scaled, static_cast<uint8_t*>(finish.c) + at, lanes);
      }
    }
  });
}

// A is the type of the left operand's elements.
template <class A>
struct Tile {
  static constexpr int64_t kStep = 4 / sizeof(A);

  const A* a[kTileRows];
  std::span<const int64_t> runs;
  int64_t run_length;
  const int8_t* b;
  const int8_t* prefetch;
  int64_t prefetch_step;
};

[[maybe_unused]] HWY_INLINE IntVector LoadWeights(const Tile<DotByte>& /*tile*/, const int8_t* b) {
  return hn::BitCast(Ints(), hn::LoadU(hn::Repartition<int8_t, Ints>(), b));
}
HWY_INLINE IntVector LoadWeights(const Tile<int16_t>& /*tile*/, const int8_t* b) {
  return hn::BitCast(Ints(), hn::PromoteTo(Shorts(), hn::LoadU(hn::Rebind<int8_t, Shorts>(), b)));
}

template <class A, int kRows, int kColumns>
void MultiplyTile(const Tile<A>& tile, Sums& result) {
  constexpr int64_t kStep = Tile<A>::kStep;
  IntVector sums[kRows][kColumns];
  TENON_UNROLL
  for (int i = 0; i < kRows * kColumns; ++i) sums[i / kColumns][i % kColumns] = SplatInt(0);
  const int8_t* b = tile.b;
  const int8_t* prefetch = tile.prefetch;
  for (const int64_t start : tile.runs) {
    for (int64_t k = start; k < start + tile.run_length; k += kStep) {
      hwy::Prefetch(prefetch);
      prefetch += tile.prefetch_step;
      IntVector weights[kColumns];
      TENON_UNROLL
      for (int j = 0; j < kColumns; ++j, b += kLanes * kStep) weights[j] = LoadWeights(tile, b);
      TENON_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const IntVector word = SplatWord(tile.a[i] + k);
        TENON_UNROLL
        for (int j = 0; j < kColumns; ++j) {
          sums[i][j] = kStep == 4 ? DotBytes(sums[i][j], word, weights[j])
                                  : DotShorts(sums[i][j], word, weights[j]);
        }
      }
    }
  }
  TENON_UNROLL
  for (int i = 0; i < kRows * kColumns; ++i) {
    hn::Store(sums[i / kColumns][i % kColumns], Ints(),
              &result[i / kColumns][i % kColumns * kLanes]);
  }
}

// There are kernels for tiles of one, three and six rows. Other heights use the next larger kernel,
// and repeat their last row of A.
template <class A, size_t... kIndex>
constexpr auto TileFunctions(std::index_sequence<kIndex...> /*indices*/) {
  constexpr int kHeights[] = {1, 3, kTileRows};
  return std::array{MultiplyTile<A, kHeights[kIndex % 3], kIndex / 3 + 1>...};
}

template <class A>
void MultiplyAs(Isa isa, const IntegerProduct& product, const Finish& finish,
                const PanelTask& task) {
  const auto [panel, begin, end, buffer, upcoming] = task;
  static constexpr auto kTileFunctions =
      TileFunctions<A>(std::make_index_sequence<size_t{3} * kVectors>());
  constexpr int64_t kStep = Tile<A>::kStep;
  const int64_t columns = std::min(kWidth, product.columns - panel * kWidth);
  const int64_t vectors = CeilDiv(columns, kLanes);
  const int64_t words = std::ssize(product.runs) * CeilDiv(product.run_length, kStep);
  Tile<A> tile = {.runs = product.runs,
                  .run_length = product.run_length,
                  .b = product.b + panel * kWidth * words * kStep};
  // The tiles share the work of prefetching the next panel.
  tile.prefetch = tile.b + vectors * kLanes * words * kStep;
  tile.prefetch_step =
      std::min<int64_t>(64, CeilDiv(kWidth * kStep, CeilDiv(end - begin, kTileRows)));
  HWY_ALIGN Sums sums;
  int32_t row_sums[kTileRows] = {};
  for (int64_t row = begin; row < end;
       row += kTileRows, tile.prefetch += words * tile.prefetch_step) {
    const int64_t rows = std::min(kTileRows, end - row);
    for (int64_t i = 0; i < kTileRows; ++i) {
      const int64_t source_row = std::min(row + i, end - 1);
      tile.a[i] = static_cast<const A*>(product.a) + (product.row_starts != nullptr
                                                          ? product.row_starts[source_row]
                                                          : source_row * product.a_stride);
    }
    kTileFunctions[(vectors - 1) * 3 + (rows == 1 ? 0 : rows <= 3 ? 1 : 2)](tile, sums);
    for (int64_t i = 0; finish.zero_points != nullptr && i < rows; ++i) {
      row_sums[i] = 0;
      for (const int64_t start : tile.runs) {
        row_sums[i] =
            std::accumulate(tile.a[i] + start, tile.a[i] + start + tile.run_length, row_sums[i]);
      }
    }
    const int64_t column = product.first_column + panel * kWidth;
    FinishRows(finish, sums, row_sums, row, rows, column, columns);
    if (finish.activation.needs_pass()) {
      float* c = static_cast<float*>(finish.c) + row * finish.c_stride + column;
      Activate(isa, finish.activation, c, c, columns, rows, finish.c_stride);
    }
  }
}

void Multiply(const Settings& settings, const IntegerProduct& product, const Finish& finish,
              const PanelTask& task) {
  if constexpr (kMayHaveDots) {
    if (settings.dot_products) return MultiplyAs<DotByte>(settings.isa, product, finish, task);
  }
  MultiplyAs<int16_t>(settings.isa, product, finish, task);
}

void Depthwise(const uint8_t* images, ZeroPoint zero, const WindowSpan& span,
               const int32_t* weights, const Finish& finish) {
  const ByteLanes bytes(zero);
  const int64_t channels = finish.c_stride;
  HWY_ALIGN Sums result;
  for (int64_t first = 0; first < span.count; first += kTileRows) {
    const int64_t rows = std::min(kTileRows, span.count - first);
    const uint8_t* pixels[kTileRows];
    for (int64_t i = 0; i < kTileRows; ++i) {
      pixels[i] = images + (first + std::min(i, rows - 1)) * span.step * channels;
    }
    for (int64_t channel = 0; channel < channels; channel += kWidth) {
      const int64_t count = std::min(kWidth, channels - channel);
      ForEachVector(count, [&](int64_t j, auto lanes) TENON_INLINE_LAMBDA {
        IntVector sums[kTileRows];
        TENON_UNROLL
        for (IntVector& sum : sums) sum = SplatInt(0);
        for (const Tap& tap : span.taps) {
          const IntVector weight = hn::LoadU(Ints(), weights + tap.weight + channel + j);
          TENON_UNROLL
          for (int i = 0; i < kTileRows; ++i) {
            sums[i] =
                DotShorts(sums[i], bytes.Load(pixels[i] + tap.input + channel + j, lanes), weight);
          }
        }
        TENON_UNROLL
        for (int i = 0; i < kTileRows; ++i) hn::Store(sums[i], Ints(), &result[i][j]);
      });
      FinishRows(finish, result, nullptr, span.first + first, rows, channel, count);
    }
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void MultiplyIntegerPanel(const Settings& settings, const IntegerProduct& product,
                          const Finish& finish, const PanelTask& task) {
  TENON_DISPATCH(settings.isa, Multiply)(settings, product, finish, task);
}

void DepthwiseIntegerSpan(Isa isa, const uint8_t* images, ZeroPoint zero, const WindowSpan& span,
                          const int32_t* weights, const Finish& finish) {
  TENON_DISPATCH(isa, Depthwise)(images, zero, span, weights, finish);
}

}  // namespace tenon::cpu
#endif
