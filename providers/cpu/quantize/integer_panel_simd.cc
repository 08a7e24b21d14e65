#include "providers/cpu/quantize/integer_panel.h"

#include <algorithm>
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

// The output stage for bytes without the zero points of B, which is the usual one. It takes the
// columns in pairs of vectors, which share the work of narrowing, and returns how many it has
// taken.
HWY_INLINE int64_t FinishBytes(const Finish& finish, const Sums& sums, int64_t row, int64_t rows,
                               int64_t column, int64_t columns) {
  const hn::RebindToUnsigned<Shorts> shorts;
  const hn::Rebind<uint8_t, Shorts> bytes;
  // In the lowest byte, adding the flip flips the top bit.
  const auto zero = hn::Set(shorts, static_cast<uint16_t>(finish.zero.value + finish.zero.flip));
  const Vector low = Splat(static_cast<float>(-finish.zero.value));
  const Vector high = Splat(static_cast<float>(255 - finish.zero.value));
  int64_t j = 0;
  for (; j + 2 * kLanes <= columns; j += 2 * kLanes) {
    const int32_t* offsets = finish.offsets + column + j;
    const float* scales = finish.scales + column + j;
    const IntVector offset[] = {hn::LoadU(Ints(), offsets), hn::LoadU(Ints(), offsets + kLanes)};
    const Vector scale[] = {Whole::Load(scales), Whole::Load(scales + kLanes)};
    uint8_t* target = static_cast<uint8_t*>(finish.c) + row * finish.c_stride + column + j;
    for (int64_t i = 0; i < rows; ++i, target += finish.c_stride) {
      const auto round = [&](int half) TENON_INLINE_LAMBDA {
        const IntVector sum = hn::Add(hn::Load(Ints(), &sums[i][j + half * kLanes]), offset[half]);
        const Vector steps = hn::Mul(hn::ConvertTo(Floats(), sum), scale[half]);
        const Vector bounded = hn::IfThenElseZero(hn::Eq(steps, steps), Bound(steps, low, high));
        // Adding 1.5 * 2^23 rounds to an integer, and leaves that integer in the low bits.
        return hn::BitCast(hn::RebindToUnsigned<Ints>(), hn::Add(bounded, Splat(0x1.8p23F)));
      };
      const auto rounded = hn::OrderedTruncate2To(shorts, round(0), round(1));
      hn::StoreU(hn::TruncateTo(bytes, hn::Add(rounded, zero)), bytes, target);
    }
  }
  return j;
}

void FinishRows(const Finish& given, const Sums& sums, const int32_t* row_sums, int64_t row,
                int64_t rows, int64_t column, int64_t columns) {
  const Finish finish = given;  // The stores below cannot alias a local copy.
  const ByteLanes bytes(finish.zero);
  const bool is_usual =
      (finish.type == kUint8 || finish.type == kInt8) && finish.zero_points == nullptr;
  const int64_t done = is_usual ? FinishBytes(finish, sums, row, rows, column, columns) : 0;
  ForEachVector(columns - done, [&](int64_t j, auto lanes) TENON_INLINE_LAMBDA {
    j += done;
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

// Adds up a row of A by multiplying it by ones.
template <class A>
int32_t SumOfRow(const Tile<A>& tile, const A* row) {
  const hn::Repartition<A, Ints> elements;
  const auto lanes = static_cast<int64_t>(hn::Lanes(elements));
  IntVector sums = SplatInt(0);
  for (const int64_t start : tile.runs) {
    for (int64_t k = 0; k < tile.run_length; k += lanes) {
      const IntVector words = hn::BitCast(
          Ints(), hn::LoadN(elements, row + start + k, static_cast<size_t>(tile.run_length - k)));
      sums = sizeof(A) == 1 ? DotBytes(sums, words, SplatInt(0x01010101))
                            : DotShorts(sums, words, SplatInt(0x00010001));
    }
  }
  return hn::ReduceSum(Ints(), sums);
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
      row_sums[i] = SumOfRow(tile, tile.a[i]);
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

void FinishFloats(const Finish& finish, const float* floats, int64_t first, int64_t count) {
  const int64_t stride = finish.c_stride;
  HWY_ALIGN Sums sums;
  for (int64_t row = 0; row < count; row += kTileRows) {
    const int64_t rows = std::min(kTileRows, count - row);
    for (int64_t column = 0; column < stride; column += kWidth) {
      const int64_t columns = std::min(kWidth, stride - column);
      ForEachVector(columns, [&](int64_t j, auto lanes) TENON_INLINE_LAMBDA {
        for (int64_t i = 0; i < rows; ++i) {
          const Vector sum = lanes.Load(floats + (row + i) * stride + column + j);
          hn::Store(hn::ConvertInRangeTo(Ints(), sum), Ints(), &sums[i][j]);
        }
      });
      FinishRows(finish, sums, nullptr, first + row, rows, column, columns);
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

void FinishFloatSums(Isa isa, const Finish& finish, const float* sums, int64_t first,
                     int64_t rows) {
  TENON_DISPATCH(isa, FinishFloats)(finish, sums, first, rows);
}

}  // namespace tenon::cpu
#endif
