#include "providers/cpu/quantize/block_panel.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/quantize/block_panel_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "hwy/cache_control.h"
#include "providers/cpu/quantize/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr int kVectors = kRegisters >= 32 ? 4 : 2;
constexpr int64_t kWidth = kVectors * kLanes;
// A tile has only three rows, because unpacking the weights takes the other registers.
constexpr int kMostRows = 3;

using Totals = float[kMostRows][kWidth];

HWY_INLINE IntVector LoadWords(const float* words) {
  return hn::BitCast(Ints(), hn::Load(Floats(), words));
}

HWY_INLINE Vector ZerosOf(const BlockFormat& format, const float* block) {
  return format.has_zeros ? Whole::Load(block + kWidth) : Splat(format.zero);
}

// Returns levels[code] for the code in the lowest 4 bits of each lane.
HWY_INLINE Vector LookUp(const float* levels, IntVector words) {
  const IntVector codes = hn::And(words, SplatInt(15));
  if constexpr (kLanes == 16) {
    return hn::TableLookupLanes(Whole::Load(levels), hn::IndicesFromVec(Floats(), codes));
  } else if constexpr (kLanes == 8) {
    return hn::TwoTablesLookupLanes(Floats(), Whole::Load(levels), Whole::Load(levels + kLanes),
                                    hn::IndicesFromVec(Floats(), codes));
  } else {
    return hn::GatherIndex(Floats(), levels, codes);
  }
}

HWY_INLINE void PrefetchAhead(const float* row) {
  constexpr int64_t kAhead = kStreamingLead / sizeof(float);
  TENON_UNROLL
  for (int64_t line = 0; line < kWidth; line += 16) hwy::Prefetch(row + kAhead + line);
}

template <int kRows>
HWY_INLINE void AddScaled(const float* scales, const Vector (&sums)[kRows][kVectors],
                          Totals& totals) {
  TENON_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    float* total = &totals[i / kVectors][i % kVectors * kLanes];
    const Vector scale = Whole::Load(scales + i % kVectors * kLanes);
    Whole::Store(hn::MulAdd(sums[i / kVectors][i % kVectors], scale, Whole::Load(total)), total);
  }
}

// A code is placed at the top of the fraction of 2^kBits, which gives the float 2^kBits + code
// without a conversion. The zero point is raised likewise.
template <int kBits, bool kHasLevels, int kRows>
void MultiplyFloats(const BlockFormat& format, const float* block, const float* a, int64_t stride,
                    Totals& totals) {
  constexpr int kPlace = 23 - kBits;
  const Vector raise = Splat(1 << kBits);
  const IntVector mask = SplatInt(((1 << kBits) - 1) << kPlace);
  HWY_ALIGN float levels[16];  // No store can alias this copy.
  if (kHasLevels) std::copy_n(format.levels, 16, levels);
  for (int64_t left = format.blocks; left > 0; --left) {
    PrefetchAhead(block);
    Vector zeros[kVectors];
    Vector sums[kRows][kVectors];
    TENON_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      zeros[j] = hn::Add(ZerosOf(format, block + j * kLanes), raise);
    }
    TENON_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = Splat(0);
    const float* words = block + format.header_rows() * kWidth;
    for (const float* end = a + format.block_size; a < end; a += 32 / kBits, words += kWidth) {
      PrefetchAhead(words);
      TENON_UNROLL
      for (int k = 0; k < 32 / kBits; ++k) {
        TENON_UNROLL
        for (int j = 0; j < kVectors; ++j) {
          const IntVector word = LoadWords(words + j * kLanes);
          Vector weight;
          if constexpr (kHasLevels) {
            weight = LookUp(levels, hn::ShiftRightSame(word, k * kBits));
          } else {
            const IntVector placed = k * kBits < kPlace
                                         ? hn::ShiftLeftSame(word, kPlace - k * kBits)
                                         : hn::ShiftRightSame(word, k * kBits - kPlace);
            const IntVector raised = hn::OrAnd(hn::BitCast(Ints(), raise), placed, mask);
            weight = hn::Sub(hn::BitCast(Floats(), raised), zeros[j]);
          }
          TENON_UNROLL
          for (int i = 0; i < kRows; ++i) {
            sums[i][j] = hn::MulAdd(Splat(a[i * stride + k]), weight, sums[i][j]);
          }
        }
      }
    }
    AddScaled(block, sums, totals);
    block = words;
  }
}

// The integer sums are exact, so the zero points can be subtracted afterwards.
template <int kBits, int kRows>
void MultiplyBytes(const BlockFormat& format, const float* block, const float* a, int64_t stride,
                   Totals& totals) {
  constexpr int kOffset = kBits == 8 ? kDotOffset : 0;
  for (int64_t left = format.blocks; left > 0; --left) {
    PrefetchAhead(block);
    IntVector sums[kRows][kVectors];
    TENON_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = SplatInt(0);
    const float* header = a;
    const float* words = block + format.header_rows() * kWidth;
    for (a += 2; a < header + format.rounded_words(); a += 8 / kBits, words += kWidth) {
      PrefetchAhead(words);
      TENON_UNROLL
      for (int k = 0; k < 8 / kBits; ++k) {
        TENON_UNROLL
        for (int j = 0; j < kVectors; ++j) {
          const IntVector word = LoadWords(words + j * kLanes);
          const IntVector weights =
              kBits == 4 ? hn::And(hn::ShiftRightSame(word, k * kBits), SplatInt(0x0f0f0f0f))
                         : hn::Xor(word, SplatInt(static_cast<int32_t>(0x01010101U * kDotOffset)));
          TENON_UNROLL
          for (int i = 0; i < kRows; ++i) {
            sums[i][j] = DotBytes(sums[i][j], weights, SplatWord(a + i * stride + k));
          }
        }
      }
    }
    Vector real[kRows][kVectors];
    TENON_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      const Vector zero = hn::Sub(ZerosOf(format, block + j * kLanes), Splat(kOffset));
      TENON_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const Vector sum = hn::ConvertTo(Floats(), sums[i][j]);
        real[i][j] = hn::Mul(hn::NegMulAdd(zero, Splat(header[i * stride]), sum),
                             Splat(header[i * stride + 1]));
      }
    }
    AddScaled(block, real, totals);
    block = words;
  }
}

template <int kRows>
auto TileFunction(const BlockFormat& format) {
  if constexpr (kMayHaveDots) {
    if (format.rounds_input) {
      return format.bits == 4 ? MultiplyBytes<4, kRows> : MultiplyBytes<8, kRows>;
    }
  }
  if (format.levels != nullptr) return MultiplyFloats<4, true, kRows>;
  return format.bits == 2   ? MultiplyFloats<2, false, kRows>
         : format.bits == 4 ? MultiplyFloats<4, false, kRows>
                            : MultiplyFloats<8, false, kRows>;
}

void Multiply(Isa isa, const BlockFormat& format, const Product& product, const PanelTask& task,
              const float* panel) {
  const std::array functions = {TileFunction<1>(format), TileFunction<2>(format),
                                TileFunction<3>(format)};
  const int64_t first = task.panel * kWidth;
  const int64_t columns = std::min(kWidth, product.columns - first);
  for (int64_t row = task.begin; row < task.end; row += kMostRows) {
    const int64_t rows = std::min<int64_t>(kMostRows, task.end - row);
    HWY_ALIGN Totals totals = {};
    functions[rows - 1](format, panel, product.row(row), product.a_stride, totals);
    for (int64_t i = 0; i < rows; ++i) {
      const int64_t offset = (row + i) * product.c_stride + first;
      const Epilogue epilogue = product.epilogue.From(first, offset);
      float* c = product.c + offset;
      ForEachVector(columns, [&](int64_t j, auto lanes) TENON_INLINE_LAMBDA {
        Vector sum = Whole::Load(&totals[i][j]);
        if (epilogue.bias != nullptr) sum = hn::Add(sum, lanes.Load(epilogue.bias + j));
        if (epilogue.residual != nullptr) sum = hn::Add(sum, lanes.Load(epilogue.residual + j));
        lanes.Store(Bound(sum, Splat(epilogue.activation.low), Splat(epilogue.activation.high)),
                    c + j);
      });
      if (epilogue.activation.needs_pass()) Activate(isa, epilogue.activation, c, c, columns);
    }
  }
}

// Loads the vector at `index` of a row that is padded with zeros.
HWY_INLINE Vector LoadPadded(const float* row, int64_t length, int64_t index) {
  if (index + kLanes <= length) return Whole::Load(row + index);
  return index < length ? Partial{static_cast<size_t>(length - index)}.Load(row + index) : Splat(0);
}

// Does so as if each eight floats were in the order 0, 2, 4, 6, 1, 3, 5, 7. That matches the low
// and then the high 4 bits of a word's bytes.
HWY_INLINE Vector LoadEvenFirst(const float* row, int64_t length, int64_t index) {
  if constexpr (kLanes < 8) {
    const Vector low = LoadPadded(row, length, index / 8 * 8);
    const Vector high = LoadPadded(row, length, index / 8 * 8 + 4);
    return index % 8 == 0 ? hn::ConcatEven(Floats(), high, low)
                          : hn::ConcatOdd(Floats(), high, low);
  } else {
    static constexpr int32_t kOrder[] = {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15};
    return hn::TableLookupLanes(LoadPadded(row, length, index),
                                hn::SetTableIndices(Floats(), kOrder));
  }
}

void Round(const BlockFormat& format, const float* row, int64_t length, float* staged) {
  const hn::Rebind<int8_t, Floats> bytes;
  const int64_t size = format.block_size;
  for (int64_t first = 0; first < format.depth(); first += size, staged += format.rounded_words()) {
    Vector largest = Splat(0);
    Vector nan_check = largest;  // Becomes NaN if an element is not finite.
    for (int64_t i = first; i < first + size; i += kLanes) {
      largest = hn::Max(largest, hn::Abs(LoadPadded(row, length, i)));
      nan_check = hn::MulAdd(LoadPadded(row, length, i), Splat(0), nan_check);
    }
    const float scale = hn::ReduceMax(Floats(), largest) / 127;
    const Vector inverse = Splat(scale > 0x1p-126F ? 1 / scale : 0);
    IntVector sum = SplatInt(0);
    auto* output = reinterpret_cast<int8_t*>(staged + 2);
    for (int64_t i = first; i < first + size; i += kLanes, output += kLanes) {
      const Vector x =
          format.bits == 8 ? LoadPadded(row, length, i) : LoadEvenFirst(row, length, i);
      const IntVector steps = hn::NearestInt(hn::Mul(x, inverse));
      sum = hn::Add(sum, steps);
      hn::StoreU(hn::DemoteTo(bytes, steps), bytes, output);
    }
    staged[0] = hn::ReduceSum(Floats(), hn::Add(hn::ConvertTo(Floats(), sum), nan_check));
    staged[1] = scale;
  }
}

void Dequantize(const BlockFormat& given, const float* panel, int64_t first_row, int64_t rows,
                int64_t width, float* target) {
  const BlockFormat format = given;  // The stores below cannot alias a local copy.
  const IntVector mask = SplatInt((1 << format.bits) - 1);
  for (int64_t row = first_row; row < first_row + rows;) {
    const float* block = panel + row / format.block_size * format.block_rows() * kWidth;
    const int64_t begin = row % format.block_size;
    const int64_t end = std::min(format.block_size, begin + first_row + rows - row);
    for (int64_t j = 0; j < width; j += kLanes) {
      const Vector scale = Whole::Load(block + j);
      const Vector zero = ZerosOf(format, block + j);
      const float* words = block + format.header_rows() * kWidth + j;
      float* next = target + j;
      for (int64_t bit = begin * format.bits; bit < end * format.bits; bit += format.bits) {
        const IntVector word =
            hn::ShiftRightSame(LoadWords(words + (bit >> 5) * kWidth), static_cast<int>(bit & 31));
        const Vector level = format.levels != nullptr
                                 ? LookUp(format.levels, word)
                                 : hn::Sub(hn::ConvertTo(Floats(), hn::And(word, mask)), zero);
        Whole::Store(hn::Mul(level, scale), next);
        next += width;
      }
    }
    row += end - begin;
    target += (end - begin) * width;
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void RoundBlocks(Isa isa, const BlockFormat& format, const float* row, int64_t length,
                 float* staged) {
  TENON_DISPATCH(isa, Round)(format, row, length, staged);
}

void MultiplyBlockPanel(Isa isa, const BlockFormat& format, const Product& product,
                        const PanelTask& task, const float* panel) {
  TENON_DISPATCH(isa, Multiply)(isa, format, product, task, panel);
}

void DequantizeRows(Isa isa, const BlockFormat& format, const float* panel, int64_t first_row,
                    int64_t rows, int64_t width, float* target) {
  TENON_DISPATCH(isa, Dequantize)(format, panel, first_row, rows, width, target);
}

}  // namespace tenon::cpu
#endif
