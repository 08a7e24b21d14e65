// Each function that splits a block is named after its format. The comment above it lists the
// fields of a block in the order in which they are stored. A "scale" or an "offset" is a float16
// that applies to the whole block, and "4 bits each" means a field of 4 bits for each element.

#include "providers/cpu/quantize/gguf_blocks.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "hwy/base.h"
#include "providers/cpu/quantize/gguf_codebooks.h"

namespace tenon::cpu {
namespace {

template <class T>
T Load(const uint8_t* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

float FromHalf(uint16_t bits) { return hwy::F32FromF16(hwy::BitCastScalar<hwy::float16_t>(bits)); }
float Half(const uint8_t* bytes) { return FromHalf(Load<uint16_t>(bytes)); }
float Times(float factor, int whole) { return factor * static_cast<float>(whole); }

// Reads field i from an array of fields that have `bits` bits each. The fields are interleaved over
// `width` bytes at a time: the first `width` fields take the lowest bits of those bytes, and the
// next fields take the next bits. With 4 bits and a width of 16, for example, byte 0 holds fields 0
// and 16. A width of 1 keeps the fields in order.
int Field(const uint8_t* bytes, int i, int bits, int width = 1) {
  const int in_a_byte = 8 / bits;
  const int round = i / width;
  return bytes[round / in_a_byte * width + i % width] >> round % in_a_byte * bits &
         ((1 << bits) - 1);
}

// Reads `count` such fields into the codes, from bit kShift up. The codes keep their lower bits.
template <int kBits, int kWidth, int kShift = 0>
void ReadFields(const uint8_t* __restrict bytes, int count, uint8_t* __restrict codes) {
  for (const uint8_t* end = bytes + count * kBits / 8; bytes < end; bytes += kWidth) {
#pragma GCC unroll 8
    for (int bit = 0; bit < 8; bit += kBits, codes += kWidth) {
      for (int i = 0; i < kWidth; ++i) {
        const int field = bytes[i] >> bit & ((1 << kBits) - 1);
        codes[i] = static_cast<uint8_t>(kShift == 0 ? field : codes[i] | field << kShift);
      }
    }
  }
}

// Reads int8 numbers as codes whose zero is 128.
void ReadSignedBytes(const uint8_t* __restrict bytes, int count, uint8_t* __restrict codes) {
  for (int i = 0; i < count; ++i) codes[i] = bytes[i] ^ 128;
}

// Formats with one scale

// scale, 1 sign bit each
void Q1Zero(const uint8_t* bytes, GgufBlock& block) {
  block.scales[0] = Half(bytes);
  std::fill_n(block.codes, 128, 0);
  ReadFields<1, 1, 1>(bytes + 2, 128, block.codes);
}

// scale, 2 bits each
void Q2Zero(const uint8_t* bytes, GgufBlock& block) {
  block.scales[0] = Half(bytes);
  ReadFields<2, 1>(bytes + 2, 64, block.codes);
}

// scale, an offset if kHasOffset, a fifth bit each if kBits is 5, 4 bits each
template <int kBits, bool kHasOffset>
void Q4OrQ5(const uint8_t* bytes, GgufBlock& block) {
  block.scales[0] = Half(bytes);
  if (kHasOffset) block.offsets[0] = Half(bytes + 2);
  const uint8_t* fifth = bytes + (kHasOffset ? 4 : 2);
  ReadFields<4, 16>(fifth + (kBits == 5 ? 4 : 0), 32, block.codes);
  if (kBits == 5) ReadFields<1, 1, 4>(fifth, 32, block.codes);
}

// scale, from byte kFirst on an int8 each
template <int kFirst>
void Q8(const uint8_t* bytes, GgufBlock& block) {
  block.scales[0] = Half(bytes);
  ReadSignedBytes(bytes + kFirst, 32, block.codes);
}

// a float32 scale, an int8 each
void Q8K(const uint8_t* bytes, GgufBlock& block) {
  block.scales[0] = Load<float>(bytes);
  ReadSignedBytes(bytes + 4, 256, block.codes);
}

// runs of 32, 16 and 4 bytes that are fractions of up to five ternary digits, scale
void Tq1Zero(const uint8_t* bytes, GgufBlock& block) {
  block.scales[0] = Half(bytes + 52);
  uint8_t* code = block.codes;
  for (const int width : {32, 16, 4}) {
    for (int power = 1; power <= (width == 4 ? 27 : 81); power *= 3) {
      for (int i = 0; i < width; ++i) *code++ = bytes[i] * power % 256 * 3 / 256;
    }
    bytes += width;
  }
}

// 2 bits each, scale
void Tq2Zero(const uint8_t* bytes, GgufBlock& block) {
  block.scales[0] = Half(bytes + 64);
  ReadFields<2, 32>(bytes, 256, block.codes);
}

// Formats in which each group of 16 or 32 elements multiplies the scale by a small factor

// 4-bit factors of scale and offset for each group, 2 bits each, scale, offset
void Q2K(const uint8_t* bytes, GgufBlock& block) {
  const float scale = Half(bytes + 80);
  const float offset = Half(bytes + 82);
  for (int group = 0; group < 16; ++group) {
    block.scales[group] = Times(scale, bytes[group] & 15);
    block.offsets[group] = -Times(offset, bytes[group] >> 4);
  }
  ReadFields<2, 32>(bytes + 16, 256, block.codes);
}

// a third bit each, 2 bits each, the low 4 and the high 2 bits of each group's factor, scale
void Q3K(const uint8_t* bytes, GgufBlock& block) {
  const float scale = Half(bytes + 108);
  for (int group = 0; group < 16; ++group) {
    const int factor = Field(bytes + 96, group, 4, 8) | Field(bytes + 104, group, 2, 4) << 4;
    block.scales[group] = Times(scale, factor - 32);
  }
  ReadFields<2, 32>(bytes + 32, 256, block.codes);
  ReadFields<1, 32, 2>(bytes, 256, block.codes);
}

// scale, offset, 6-bit factors of both for each group, a fifth bit each if kBits is 5, 4 bits each
template <int kBits>
void Q4KOrQ5K(const uint8_t* bytes, GgufBlock& block) {
  // The last four groups keep their high bits beside the factors of the first four.
  const auto factor = [&](int group, int which) {
    const int byte = bytes[4 + 4 * which + group % 4];
    return group < 4 ? byte & 63 : (bytes[8 + group] >> 4 * which & 15) | byte >> 6 << 4;
  };
  const float scale = Half(bytes);
  const float offset = Half(bytes + 2);
  for (int group = 0; group < 8; ++group) {
    block.scales[group] = Times(scale, factor(group, 0));
    block.offsets[group] = -Times(offset, factor(group, 1));
  }
  ReadFields<4, 32>(bytes + (kBits == 5 ? 48 : 16), 256, block.codes);
  if (kBits == 5) ReadFields<1, 32, 4>(bytes + 16, 256, block.codes);
}

// the low 4 bits each, the high 2 bits each, an int8 factor for each group, scale
void Q6K(const uint8_t* bytes, GgufBlock& block) {
  const float scale = Half(bytes + 208);
  for (int group = 0; group < 16; ++group) {
    block.scales[group] = Times(scale, Load<int8_t>(bytes + 192 + group));
  }
  ReadFields<4, 64>(bytes, 256, block.codes);
  ReadFields<2, 32, 4>(bytes + 128, 256, block.codes);
}

// Formats in which 4 bits choose one of 16 levels

constexpr float kNonlinear[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                  1,    13,   25,  38,  53,  69,  89,  113};
constexpr float kTwiceFloat4[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// scale, 4 bits each
void Iq4Nl(const uint8_t* bytes, GgufBlock& block) {
  block.scales[0] = Half(bytes);
  ReadFields<4, 16>(bytes + 2, 32, block.codes);
}

// scale, the high 2 and the low 4 bits of each group's factor, 4 bits each
void Iq4Xs(const uint8_t* bytes, GgufBlock& block) {
  const float scale = Half(bytes);
  for (int group = 0; group < 8; ++group) {
    const int factor = Field(bytes + 4, group, 4) | Field(bytes + 2, group, 2) << 4;
    block.scales[group] = Times(scale, factor - 32);
  }
  ReadFields<4, 16>(bytes + 8, 256, block.codes);
}

// a power of two in one byte, 4 bits each
void Mxfp4(const uint8_t* bytes, GgufBlock& block) {
  block.scales[0] = std::ldexp(1.0F, bytes[0] - 128);
  ReadFields<4, 16>(bytes + 1, 32, block.codes);
}

// an unsigned float8e4m3 for each group of 16, whose NaN counts as zero, 4 bits each
void Nvfp4(const uint8_t* bytes, GgufBlock& block) {
  for (int group = 0; group < 4; ++group) {
    const int exponent = bytes[group] >> 3 & 15;
    const int digits = bytes[group] == 127 ? 0 : (bytes[group] & 7) | (exponent > 0 ? 8 : 0);
    block.scales[group] = Times(0x1p-11F, digits << std::max(exponent, 1));
  }
  ReadFields<4, 8>(bytes + 4, 64, block.codes);
}

// Formats in which each of 32 runs of eight elements is looked up in a codebook. The low three bits
// of a code come from the codebook, and the fourth is a sign or a direction.

constexpr float kIq2Levels[16] = {8, 25, 43, 0, 0, 0, 0, 0, -8, -25, -43};
constexpr float kIq3XxsLevels[16] = {4,  12,  20,  28,  36,  44,  52,  62,
                                     -4, -12, -20, -28, -36, -44, -52, -62};
constexpr float kIq3SLevels[16] = {1, 3, 5, 7, 9, 11, 13, 15, -1, -3, -5, -7, -9, -11, -13, -15};
// An IQ1 codebook has 0, 1 and -1, which are shifted up or down by an eighth. These are in eighths.
constexpr float kIq1Levels[16] = {1, 9, -7, 0, 0, 0, 0, 0, -1, 7, -9};

// Adds an eighth sign bit to the low seven, such that the number of negative elements is even.
unsigned WithParity(unsigned signs) { return (signs & 127) | std::popcount(signs & 127) % 2 << 7; }

// Moves each of eight fields of kBits into a byte of its own, by halving them three times.
template <int kBits>
uint64_t SpreadFields(uint64_t fields) {
  fields = (fields | fields << (32 - 4 * kBits)) & 0x0000000100000001U * ((1U << 4 * kBits) - 1);
  fields = (fields | fields << (16 - 2 * kBits)) & 0x0001000100010001U * ((1U << 2 * kBits) - 1);
  return (fields | fields << (8 - kBits)) & 0x0101010101010101U * ((1U << kBits) - 1);
}

// Sets the codes of one run. `entry` has kBits for each element, and `signs` has one.
template <int kBits>
void SetRun(GgufBlock& block, int run, uint32_t entry, unsigned signs) {
  const uint64_t codes = SpreadFields<kBits>(entry) | SpreadFields<1>(signs) << 3;
  std::memcpy(&block.codes[int64_t{8} * run], &codes, sizeof(codes));
}

// The scale of a group in an IQ1 or IQ2 format.
float OddEighths(float scale, int factor) { return Times(scale, 2 * factor + 1) / 8; }

// scale, and for each four runs: their indices, their 7 signs each, a 4-bit factor
void Iq2Xxs(const uint8_t* bytes, GgufBlock& block) {
  const float scale = Half(bytes);
  for (int run = 0; run < 32; ++run) {
    const uint8_t* group = bytes + 2 + int64_t{8} * (run / 4);
    block.scales[run / 4] = OddEighths(scale, group[7] >> 4);
    SetRun<2>(block, run, kIq2XxsCodebook[group[run % 4]],
              WithParity(Load<uint32_t>(group + 4) >> run % 4 * 7));
  }
}

// scale, a 9-bit index and 7 signs for each run, a 4-bit factor for each two
void Iq2Xs(const uint8_t* bytes, GgufBlock& block) {
  const float scale = Half(bytes);
  for (int run = 0; run < 32; ++run) {
    const auto word = Load<uint16_t>(bytes + 2 + int64_t{2} * run);
    block.scales[run / 2] = OddEighths(scale, Field(bytes + 66, run / 2, 4));
    SetRun<2>(block, run, kIq2XsCodebook[word & 511], WithParity(word >> 9));
  }
}

// scale, the indices' low bytes, 8 signs for each run, the indices' high 2 bits, 4-bit factors
void Iq2S(const uint8_t* bytes, GgufBlock& block) {
  const float scale = Half(bytes);
  for (int run = 0; run < 32; ++run) {
    block.scales[run / 2] = OddEighths(scale, Field(bytes + 74, run / 2, 4));
    SetRun<2>(block, run, kIq2SCodebook[bytes[2 + run] | Field(bytes + 66, run, 2) << 8],
              bytes[34 + run]);
  }
}

// scale, two indices for each run, and for each four runs: their 7 signs each, a 4-bit factor
void Iq3Xxs(const uint8_t* bytes, GgufBlock& block) {
  const float scale = Half(bytes);
  for (int run = 0; run < 32; ++run) {
    const auto entry = [&](int half) -> uint32_t {
      return kIq3XxsCodebook[bytes[2 + 2 * run + half]];
    };
    const uint8_t* group = bytes + 66 + int64_t{4} * (run / 4);
    block.scales[run / 4] = Times(scale, 2 * (group[3] >> 4) + 1) / 4;
    SetRun<4>(block, run, entry(0) | entry(1) << 16,
              WithParity(Load<uint32_t>(group) >> run % 4 * 7));
  }
}

// scale, two indices for each run, their ninth bits, 8 signs for each run, 4-bit factors
void Iq3S(const uint8_t* bytes, GgufBlock& block) {
  const float scale = Half(bytes);
  for (int run = 0; run < 32; ++run) {
    const auto entry = [&](int half) -> uint32_t {
      return kIq3SCodebook[bytes[2 + 2 * run + half] | Field(bytes + 66, 2 * run + half, 1) << 8];
    };
    block.scales[run / 4] = Times(scale, 2 * Field(bytes + 106, run / 4, 4) + 1);
    SetRun<4>(block, run, entry(0) | entry(1) << 16, bytes[74 + run]);
  }
}

// scale, the indices' low bytes, and for each four runs: their high 3 bits, a factor, a direction
void Iq1S(const uint8_t* bytes, GgufBlock& block) {
  const float scale = Half(bytes);
  for (int run = 0; run < 32; ++run) {
    const auto word = Load<uint16_t>(bytes + 34 + int64_t{2} * (run / 4));
    block.scales[run / 4] = OddEighths(scale, word >> 12 & 7);
    SetRun<2>(block, run, kIq1Codebook[bytes[2 + run] | (word >> run % 4 * 3 & 7) << 8],
              (word >> 15) * 255);
  }
}

// the indices' low bytes, their high 3 bits with a direction, and four words that each have four
// 3-bit factors and a quarter of the scale's bits
void Iq1M(const uint8_t* bytes, GgufBlock& block) {
  int scale_bits = 0;
  for (int i = 0; i < 4; ++i) scale_bits |= bytes[49 + 2 * i] >> 4 << 4 * i;
  const float scale = FromHalf(static_cast<uint16_t>(scale_bits));
  for (int run = 0; run < 32; ++run) {
    const int high = Field(bytes + 32, run, 4);
    const auto word = Load<uint16_t>(bytes + 48 + int64_t{2} * (run / 8));
    block.scales[run / 2] = OddEighths(scale, word >> run / 2 % 4 * 3 & 7);
    SetRun<2>(block, run, kIq1Codebook[bytes[run] | (high & 7) << 8], (high >> 3) * 255);
  }
}

// These are in the order of kPackedFormats.
constexpr GgufFormat kGgufFormats[] = {
    {.split = Q4OrQ5<4, false>, .bits = 4, .group = 32, .zero = 8},
    {.split = Q4OrQ5<4, true>, .bits = 4, .group = 32, .has_offsets = true},
    {.split = Q4OrQ5<5, false>, .bits = 8, .group = 32, .zero = 16},
    {.split = Q4OrQ5<5, true>, .bits = 8, .group = 32, .has_offsets = true},
    {.split = Q8<2>, .bits = 8, .group = 32, .zero = 128},
    {.split = Q8<4>, .bits = 8, .group = 32, .zero = 128},
    {.split = Q2K, .bits = 2, .group = 16, .has_offsets = true},
    {.split = Q3K, .bits = 4, .group = 16, .zero = 4},
    {.split = Q4KOrQ5K<4>, .bits = 4, .group = 32, .has_offsets = true},
    {.split = Q4KOrQ5K<5>, .bits = 8, .group = 32, .has_offsets = true},
    {.split = Q6K, .bits = 8, .group = 16, .zero = 32},
    {.split = Q8K, .bits = 8, .group = 256, .zero = 128},
    {.split = Iq2Xxs, .bits = 4, .group = 32, .levels = kIq2Levels},
    {.split = Iq2Xs, .bits = 4, .group = 16, .levels = kIq2Levels},
    {.split = Iq3Xxs, .bits = 4, .group = 32, .levels = kIq3XxsLevels},
    {.split = Iq1S, .bits = 4, .group = 32, .levels = kIq1Levels},
    {.split = Iq4Nl, .bits = 4, .group = 32, .levels = kNonlinear},
    {.split = Iq3S, .bits = 4, .group = 32, .levels = kIq3SLevels},
    {.split = Iq2S, .bits = 4, .group = 16, .levels = kIq2Levels},
    {.split = Iq4Xs, .bits = 4, .group = 32, .levels = kNonlinear},
    {.split = Iq1M, .bits = 4, .group = 16, .levels = kIq1Levels},
    {.split = Tq1Zero, .bits = 2, .group = 256, .zero = 1},
    {.split = Tq2Zero, .bits = 2, .group = 256, .zero = 1},
    {.split = Mxfp4, .bits = 4, .group = 32, .levels = kTwiceFloat4},
    {.split = Nvfp4, .bits = 4, .group = 16, .levels = kTwiceFloat4},
    {.split = Q1Zero, .bits = 2, .group = 128, .zero = 1},
    {.split = Q2Zero, .bits = 2, .group = 64, .zero = 1},
};
static_assert(std::size(kGgufFormats) == std::size(kPackedFormats));

}  // namespace

const GgufFormat& GgufFormat::Of(const PackedFormat& format) {
  return kGgufFormats[&format - kPackedFormats];
}

void GgufFormat::Dequantize(const GgufBlock& block, int64_t begin, int64_t end,
                            float* __restrict target) const {
  for (int64_t index = begin / group; begin < end; ++index) {
    const int64_t count = std::min(end, (index + 1) * group) - begin;
    const uint8_t* codes = block.codes + begin;
    const float scale = block.scales[index];
    if (levels != nullptr) {
      for (int64_t i = 0; i < count; ++i) target[i] = scale * levels[codes[i]];
    } else if (has_offsets) {
      for (int64_t i = 0; i < count; ++i) target[i] = Times(scale, codes[i]) + block.offsets[index];
    } else {
      for (int64_t i = 0; i < count; ++i) target[i] = Times(scale, codes[i] - zero);
    }
    begin += count;
    target += count;
  }
}

}  // namespace tenon::cpu
