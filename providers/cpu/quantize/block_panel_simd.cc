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
// A tile has only three rows, because each of its elements needs two sums: one for the current
// block, and one for all earlier blocks.
constexpr int kMostRows = 3;

HWY_INLINE IntVector LoadWords(const uint32_t* words) {
  return hn::BitCast(Ints(), hn::Load(hn::RebindToUnsigned<Ints>(), words));
}

HWY_INLINE IntVector Field(IntVector words, int shift, int32_t mask) {
  return hn::And(hn::ShiftRightSame(words, shift), SplatInt(mask));
}

HWY_INLINE Vector ZerosAt(const BlockWeights& weights, int64_t offset) {
  return weights.zeros != nullptr ? Whole::Load(weights.zeros + offset)
                                  : Splat(static_cast<float>(1 << (weights.bits - 1)));
}

// Unpacks one word of weights for each column, and accumulates their products with the matching
// elements of each row of A.
template <int kBits, int kRows>
HWY_INLINE void AddWord(const uint32_t* words, const float* a, int64_t stride,
                        Vector (&sums)[kRows][kVectors]) {
  TENON_UNROLL
  for (int k = 0; k < 32 / kBits; ++k) {
    TENON_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      const Vector weight = hn::ConvertTo(
          Floats(), Field(LoadWords(words + j * kLanes), k * kBits, (1 << kBits) - 1));
      TENON_UNROLL
      for (int i = 0; i < kRows; ++i) {
        sums[i][j] = hn::MulAdd(Splat(a[i * stride + k]), weight, sums[i][j]);
      }
    }
  }
}

template <int kBits, int kRows>
HWY_INLINE void AddWord(const uint32_t* words, const int8_t* a, int64_t stride,
                        IntVector (&sums)[kRows][kVectors]) {
  TENON_UNROLL
  for (int k = 0; k < 8 / kBits; ++k) {
    TENON_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      const IntVector word = LoadWords(words + j * kLanes);
      const IntVector weights =
          kBits == 4 ? Field(word, k * kBits, 0x0f0f0f0f)
                     : hn::Xor(word, SplatInt(static_cast<int32_t>(0x01010101U * kDotOffset)));
      TENON_UNROLL
      for (int i = 0; i < kRows; ++i) {
        sums[i][j] = DotBytes(sums[i][j], weights, SplatWord(a + i * stride + 4 * int64_t{k}));
      }
    }
  }
}

template <class A, int kBits, int kRows>
void MultiplyTile(const BlockWeights& weights, int64_t panel, const BlockRows& rows, int64_t row,
                  float (&result)[kMostRows][kWidth]) {
  using Lanes = std::conditional_t<std::is_same_v<A, float>, Floats, Ints>;
  constexpr int64_t kInAWord = 32 / kBits;
  constexpr int kOffset = std::is_same_v<A, int8_t> && kBits == 8 ? kDotOffset : 0;
  // How many words ahead to prefetch. The hardware prefetcher stops at page boundaries.
  constexpr int64_t kAhead = 512;
  const int64_t depth = weights.blocks * weights.block_size;
  const uint32_t* words = weights.words + panel * depth / kInAWord * kWidth;
  const A* a = static_cast<const A*>(rows.data) + row * depth;
  for (int64_t block = 0; block < weights.blocks; ++block) {
    hn::Vec<Lanes> sums[kRows][kVectors];
    TENON_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(Lanes());
    for (const A* end = a + weights.block_size; a < end; a += kInAWord, words += kWidth) {
      TENON_UNROLL
      for (int64_t line = 0; line < kWidth; line += 16) hwy::Prefetch(words + kAhead + line);
      AddWord<kBits>(words, a, depth, sums);
    }
    TENON_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      const int64_t offset = (panel * weights.blocks + block) * kWidth + j * kLanes;
      hwy::Prefetch(weights.scales + offset + kAhead);
      const Vector scale = Whole::Load(weights.scales + offset);
      const Vector zero = hn::Sub(ZerosAt(weights, offset), Splat(kOffset));
      TENON_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const int64_t row_block = (row + i) * weights.blocks + block;
        Vector sum;
        if constexpr (std::is_same_v<A, float>) {
          sum = hn::NegMulAdd(zero, Splat(rows.sums[row_block]), sums[i][j]);
        } else {
          sum = hn::Mul(
              hn::NegMulAdd(zero, Splat(rows.sums[row_block]), hn::ConvertTo(Floats(), sums[i][j])),
              Splat(rows.scales[row_block]));
        }
        float* total = &result[i][j * kLanes];
        Whole::Store(hn::MulAdd(sum, scale, Whole::Load(total)), total);
      }
    }
  }
}

template <class A>
auto TileFunction(int bits, int64_t rows) {
  constexpr std::array kFour = {MultiplyTile<A, 4, 1>, MultiplyTile<A, 4, 2>,
                                MultiplyTile<A, 4, 3>};
  constexpr std::array kEight = {MultiplyTile<A, 8, 1>, MultiplyTile<A, 8, 2>,
                                 MultiplyTile<A, 8, 3>};
  if constexpr (std::is_same_v<A, float>) {
    constexpr std::array kTwo = {MultiplyTile<A, 2, 1>, MultiplyTile<A, 2, 2>,
                                 MultiplyTile<A, 2, 3>};
    if (bits == 2) return kTwo[rows - 1];
  }
  return (bits == 4 ? kFour : kEight)[rows - 1];
}

void Multiply(const BlockWeights& weights, int64_t panel, const BlockRows& a, int64_t begin,
              int64_t end, const float* bias, float* c, int64_t c_stride, int64_t columns) {
  for (int64_t row = begin; row < end; row += kMostRows) {
    const int64_t rows = std::min<int64_t>(kMostRows, end - row);
    HWY_ALIGN float result[kMostRows][kWidth] = {};
    for (int64_t i = 0; bias != nullptr && i < rows; ++i) std::copy_n(bias, columns, result[i]);
    auto* tile = TileFunction<float>(weights.bits, rows);
    if constexpr (kMayHaveDots) {
      if (a.scales != nullptr) tile = TileFunction<int8_t>(weights.bits, rows);
    }
    tile(weights, panel, a, row, result);
    for (int64_t i = 0; i < rows; ++i) std::copy_n(result[i], columns, c + (row + i) * c_stride);
  }
}

// Loads the vector at `index` as if each eight floats were in the order 0, 2, 4, 6, 1, 3, 5, 7.
HWY_INLINE Vector EvenFirst(const float* input, int64_t index) {
  if constexpr (kLanes < 8) {
    const Vector low = Whole::Load(input + index / 8 * 8);
    const Vector high = Whole::Load(input + index / 8 * 8 + 4);
    return index % 8 == 0 ? hn::ConcatEven(Floats(), high, low)
                          : hn::ConcatOdd(Floats(), high, low);
  } else {
    static constexpr int32_t kOrder[] = {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15};
    return hn::TableLookupLanes(Whole::Load(input + index), hn::SetTableIndices(Floats(), kOrder));
  }
}

void Quantize(const BlockWeights& weights, const float* input, int64_t count, int8_t* output,
              float* sums, float* scales) {
  const hn::Rebind<int8_t, Floats> bytes;
  for (int64_t block = 0; block < count; ++block, input += weights.block_size) {
    Vector largest = Splat(0);
    Vector nan_check = largest;  // Becomes NaN if an element is not finite.
    for (int64_t i = 0; i < weights.block_size; i += kLanes) {
      largest = hn::Max(largest, hn::Abs(Whole::Load(input + i)));
      nan_check = hn::MulAdd(Whole::Load(input + i), Splat(0), nan_check);
    }
    const float scale = hn::ReduceMax(Floats(), largest) / 127;
    const Vector inverse = Splat(scale > 0x1p-126F ? 1 / scale : 0);
    IntVector sum = SplatInt(0);
    for (int64_t i = 0; i < weights.block_size; i += kLanes, output += kLanes) {
      const IntVector steps = hn::NearestInt(
          hn::Mul((weights.bits == 8 ? Whole::Load(input + i) : EvenFirst(input, i)), inverse));
      sum = hn::Add(sum, steps);
      hn::StoreU(hn::DemoteTo(bytes, steps), bytes, output);
    }
    sums[block] = hn::ReduceSum(Floats(), hn::Add(hn::ConvertTo(Floats(), sum), nan_check));
    scales[block] = scale;
  }
}

void Dequantize(const BlockWeights& weights, int64_t panel, int64_t width, float* target) {
  const int in_a_word = 32 / weights.bits;
  const int64_t block_words = weights.block_size / in_a_word;
  for (int64_t word = 0; word < weights.blocks * block_words; ++word, target += in_a_word * width) {
    for (int64_t j = 0; j < width; j += kLanes) {
      const int64_t offset = (panel * weights.blocks + word / block_words) * kWidth + j;
      const Vector scale = Whole::Load(weights.scales + offset);
      const Vector zero = ZerosAt(weights, offset);
      const IntVector words =
          LoadWords(weights.words + (panel * weights.blocks * block_words + word) * kWidth + j);
      for (int k = 0; k < in_a_word; ++k) {
        const Vector weight =
            hn::ConvertTo(Floats(), Field(words, k * weights.bits, (1 << weights.bits) - 1));
        Whole::Store(hn::Mul(hn::Sub(weight, zero), scale), target + k * width + j);
      }
    }
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void QuantizeBlocks(Isa isa, const BlockWeights& weights, const float* input, int64_t count,
                    int8_t* output, float* sums, float* scales) {
  TENON_DISPATCH(isa, Quantize)(weights, input, count, output, sums, scales);
}

void MultiplyBlockPanel(Isa isa, const BlockWeights& weights, int64_t panel, const BlockRows& a,
                        int64_t begin, int64_t end, const float* bias, float* c, int64_t c_stride,
                        int64_t columns) {
  TENON_DISPATCH(isa, Multiply)(weights, panel, a, begin, end, bias, c, c_stride, columns);
}

void DequantizePanel(Isa isa, const BlockWeights& weights, int64_t panel, int64_t width,
                     float* target) {
  TENON_DISPATCH(isa, Dequantize)(weights, panel, width, target);
}

}  // namespace tenon::cpu
#endif
