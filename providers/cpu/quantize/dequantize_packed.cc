// DequantizePacked, which decodes the block formats of weights that GGUF files hold.
//
// Each decoder is named after its format. The comment above it lists the fields of a block in the
// order in which they are stored. A "scale" or an "offset" is a float16 that applies to the whole
// block, and "4 bits each" means a field of 4 bits for each element.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "hwy/base.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/quantize/gguf_codebooks.h"
#include "tenon/packing.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t kLargestBlock = 256;  // The most elements that a block has.

// Reads the bytes of one block, which need not be aligned, and writes its elements.
using BlockDecoder = void (*)(const uint8_t* block, float* y);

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

// Formats with one scale

// scale, 1 sign bit each
void Q1Zero(const uint8_t* block, float* y) {
  const float scale = Half(block);
  for (int i = 0; i < 128; ++i) y[i] = Field(block + 2, i, 1) != 0 ? scale : -scale;
}

// scale, 2 bits each
void Q2Zero(const uint8_t* block, float* y) {
  const float scale = Half(block);
  for (int i = 0; i < 64; ++i) y[i] = Times(scale, Field(block + 2, i, 2) - 1);
}

// scale, an offset if kHasOffset, a fifth bit each if kBits is 5, 4 bits each
template <int kBits, bool kHasOffset>
void Q4OrQ5(const uint8_t* block, float* y) {
  const float scale = Half(block);
  const float offset = kHasOffset ? Half(block + 2) : 0;
  const uint8_t* fifth = block + (kHasOffset ? 4 : 2);
  const uint8_t* low = fifth + (kBits == 5 ? 4 : 0);
  for (int i = 0; i < 32; ++i) {
    const int code = Field(low, i, 4, 16) | (kBits == 5 ? Field(fifth, i, 1) << 4 : 0);
    y[i] = kHasOffset ? Times(scale, code) + offset : Times(scale, code - (1 << (kBits - 1)));
  }
}

// scale, from byte kFirst on an int8 each
template <int kFirst>
void Q8(const uint8_t* block, float* y) {
  const float scale = Half(block);
  for (int i = 0; i < 32; ++i) y[i] = Times(scale, Load<int8_t>(block + kFirst + i));
}

// a float32 scale, an int8 each
void Q8K(const uint8_t* block, float* y) {
  for (int i = 0; i < 256; ++i) y[i] = Times(Load<float>(block), Load<int8_t>(block + 4 + i));
}

// runs of 32, 16 and 4 bytes that are fractions of up to five ternary digits, scale
void Tq1Zero(const uint8_t* block, float* y) {
  const float scale = Half(block + 52);
  for (const int width : {32, 16, 4}) {
    for (int power = 1; power <= (width == 4 ? 27 : 81); power *= 3) {
      for (int i = 0; i < width; ++i) *y++ = Times(scale, block[i] * power % 256 * 3 / 256 - 1);
    }
    block += width;
  }
}

// 2 bits each, scale
void Tq2Zero(const uint8_t* block, float* y) {
  const float scale = Half(block + 64);
  for (int i = 0; i < 256; ++i) y[i] = Times(scale, Field(block, i, 2, 32) - 1);
}

// Formats in which each group of 16 or 32 elements multiplies the scale by a small factor

// 4-bit factors of scale and offset for each group, 2 bits each, scale, offset
void Q2K(const uint8_t* block, float* y) {
  for (int group = 0; group < 16; ++group) {
    const float scale = Times(Half(block + 80), block[group] & 15);
    const float offset = Times(Half(block + 82), block[group] >> 4);
    for (int i = 16 * group; i < 16 * (group + 1); ++i) {
      y[i] = Times(scale, Field(block + 16, i, 2, 32)) - offset;
    }
  }
}

// a third bit each, 2 bits each, the low 4 and the high 2 bits of each group's factor, scale
void Q3K(const uint8_t* block, float* y) {
  for (int group = 0; group < 16; ++group) {
    const int factor = Field(block + 96, group, 4, 8) | Field(block + 104, group, 2, 4) << 4;
    const float scale = Times(Half(block + 108), factor - 32);
    for (int i = 16 * group; i < 16 * (group + 1); ++i) {
      y[i] = Times(scale, (Field(block + 32, i, 2, 32) | Field(block, i, 1, 32) << 2) - 4);
    }
  }
}

// scale, offset, 6-bit factors of both for each group, a fifth bit each if kBits is 5, 4 bits each
template <int kBits>
void Q4KOrQ5K(const uint8_t* block, float* y) {
  // The last four groups keep their high bits beside the factors of the first four.
  const auto factor = [&](int group, int which) {
    const int byte = block[4 + 4 * which + group % 4];
    return group < 4 ? byte & 63 : (block[8 + group] >> 4 * which & 15) | byte >> 6 << 4;
  };
  const uint8_t* low = block + (kBits == 5 ? 48 : 16);
  for (int group = 0; group < 8; ++group) {
    const float scale = Times(Half(block), factor(group, 0));
    const float offset = Times(Half(block + 2), factor(group, 1));
    for (int i = 32 * group; i < 32 * (group + 1); ++i) {
      const int fifth = kBits == 5 ? Field(block + 16, i, 1, 32) : 0;
      y[i] = Times(scale, Field(low, i, 4, 32) | fifth << 4) - offset;
    }
  }
}

// the low 4 bits each, the high 2 bits each, an int8 factor for each group, scale
void Q6K(const uint8_t* block, float* y) {
  for (int group = 0; group < 16; ++group) {
    const float scale = Times(Half(block + 208), Load<int8_t>(block + 192 + group));
    for (int i = 16 * group; i < 16 * (group + 1); ++i) {
      y[i] = Times(scale, (Field(block, i, 4, 64) | Field(block + 128, i, 2, 32) << 4) - 32);
    }
  }
}

// Formats in which 4 bits choose one of 16 levels

using Levels = int8_t[16];
constexpr Levels kNonlinear = {-127, -104, -83, -65, -49, -35, -22, -10,
                               1,    13,   25,  38,  53,  69,  89,  113};
constexpr Levels kTwiceFloat4 = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

void LookUp(const Levels& levels, float scale, const uint8_t* codes, int count, float* y) {
  for (int i = 0; i < count; ++i) y[i] = Times(scale, levels[Field(codes, i, 4, count / 2)]);
}

// scale, 4 bits each
void Iq4Nl(const uint8_t* block, float* y) { LookUp(kNonlinear, Half(block), block + 2, 32, y); }

// scale, the high 2 and the low 4 bits of each group's factor, 4 bits each
void Iq4Xs(const uint8_t* block, float* y) {
  for (int group = 0; group < 8; ++group, y += 32) {
    const int factor = Field(block + 4, group, 4) | Field(block + 2, group, 2) << 4;
    LookUp(kNonlinear, Times(Half(block), factor - 32), block + 8 + int64_t{16} * group, 32, y);
  }
}

// a power of two in one byte, 4 bits each
void Mxfp4(const uint8_t* block, float* y) {
  LookUp(kTwiceFloat4, std::ldexp(1.0F, block[0] - 128), block + 1, 32, y);
}

// an unsigned float8e4m3 for each group of 16, whose NaN counts as zero, 4 bits each
void Nvfp4(const uint8_t* block, float* y) {
  for (int64_t group = 0; group < 4; ++group) {
    const int exponent = block[group] >> 3 & 15;
    const int digits = block[group] == 127 ? 0 : (block[group] & 7) | (exponent > 0 ? 8 : 0);
    const float scale = std::ldexp(static_cast<float>(digits), std::max(exponent, 1) - 11);
    LookUp(kTwiceFloat4, scale, block + 4 + 8 * group, 16, y + 16 * group);
  }
}

// Formats in which each of 32 runs of eight elements is looked up in a codebook

// Adds an eighth sign bit to the low seven, such that the number of negative elements is even.
unsigned WithParity(unsigned signs) { return (signs & 127) | std::popcount(signs & 127) % 2 << 7; }

// Decodes a run of an IQ2 format. The codebook entry has 2 bits for each element, and bit i of
// `signs` negates element i.
void TwoBitRun(uint16_t entry, float scale, int factor, unsigned signs, float* y) {
  constexpr int kSizes[] = {8, 25, 43};
  for (int i = 0; i < 8; ++i) {
    const int size = kSizes[entry >> 2 * i & 3];
    y[i] = Times(Times(scale, 2 * factor + 1) / 8, (signs >> i & 1) != 0 ? -size : size);
  }
}

// Decodes a run of an IQ3 format from two codebook entries. They have 4 bits for each element,
// which index `sizes`.
void ThreeBitRun(uint32_t entries, const int (&sizes)[8], float scale, unsigned signs, float* y) {
  for (int i = 0; i < 8; ++i) {
    const int size = sizes[entries >> 4 * i & 7];
    y[i] = Times(scale, (signs >> i & 1) != 0 ? -size : size);
  }
}

// Decodes a run of an IQ1 format. The elements of a codebook entry are -1, 0 or 1, and all of them
// are shifted up or down by an eighth.
void OneBitRun(int index, float scale, int factor, bool moves_down, float* y) {
  constexpr float kLevels[] = {0, 1, -1};
  for (int i = 0; i < 8; ++i) {
    const float level = kLevels[kIq1Codebook[index] >> 2 * i & 3];
    y[i] = Times(scale, 2 * factor + 1) * (level + (moves_down ? -0.125F : 0.125F));
  }
}

// scale, and for each four runs: their indices, their 7 signs each, a 4-bit factor
void Iq2Xxs(const uint8_t* block, float* y) {
  for (int run = 0; run < 32; ++run, y += 8) {
    const uint8_t* group = block + 2 + int64_t{8} * (run / 4);
    TwoBitRun(kIq2XxsCodebook[group[run % 4]], Half(block), group[7] >> 4,
              WithParity(Load<uint32_t>(group + 4) >> run % 4 * 7), y);
  }
}

// scale, a 9-bit index and 7 signs for each run, a 4-bit factor for each two
void Iq2Xs(const uint8_t* block, float* y) {
  for (int run = 0; run < 32; ++run, y += 8) {
    const auto word = Load<uint16_t>(block + 2 + int64_t{2} * run);
    TwoBitRun(kIq2XsCodebook[word & 511], Half(block), Field(block + 66, run / 2, 4),
              WithParity(word >> 9), y);
  }
}

// scale, the indices' low bytes, 8 signs for each run, the indices' high 2 bits, 4-bit factors
void Iq2S(const uint8_t* block, float* y) {
  for (int run = 0; run < 32; ++run, y += 8) {
    TwoBitRun(kIq2SCodebook[block[2 + run] | Field(block + 66, run, 2) << 8], Half(block),
              Field(block + 74, run / 2, 4), block[34 + run], y);
  }
}

// scale, two indices for each run, and for each four runs: their 7 signs each, a 4-bit factor
void Iq3Xxs(const uint8_t* block, float* y) {
  for (int run = 0; run < 32; ++run, y += 8) {
    const auto entry = [&](int half) -> uint32_t {
      return kIq3XxsCodebook[block[2 + 2 * run + half]];
    };
    const uint8_t* group = block + 66 + int64_t{4} * (run / 4);
    ThreeBitRun(entry(0) | entry(1) << 16, {4, 12, 20, 28, 36, 44, 52, 62},
                Times(Half(block), 2 * (group[3] >> 4) + 1) / 4,
                WithParity(Load<uint32_t>(group) >> run % 4 * 7), y);
  }
}

// scale, two indices for each run, their ninth bits, 8 signs for each run, 4-bit factors
void Iq3S(const uint8_t* block, float* y) {
  for (int run = 0; run < 32; ++run, y += 8) {
    const auto entry = [&](int half) -> uint32_t {
      return kIq3SCodebook[block[2 + 2 * run + half] | Field(block + 66, 2 * run + half, 1) << 8];
    };
    ThreeBitRun(entry(0) | entry(1) << 16, {1, 3, 5, 7, 9, 11, 13, 15},
                Times(Half(block), 2 * Field(block + 106, run / 4, 4) + 1), block[74 + run], y);
  }
}

// scale, the indices' low bytes, and for each four runs: their high 3 bits, a factor, a direction
void Iq1S(const uint8_t* block, float* y) {
  for (int run = 0; run < 32; ++run, y += 8) {
    const auto word = Load<uint16_t>(block + 34 + int64_t{2} * (run / 4));
    OneBitRun(block[2 + run] | (word >> run % 4 * 3 & 7) << 8, Half(block), word >> 12 & 7,
              word >> 15 != 0, y);
  }
}

// the indices' low bytes, their high 3 bits with a direction, and four words that each have four
// 3-bit factors and a quarter of the scale's bits
void Iq1M(const uint8_t* block, float* y) {
  int scale_bits = 0;
  for (int i = 0; i < 4; ++i) scale_bits |= block[49 + 2 * i] >> 4 << 4 * i;
  for (int run = 0; run < 32; ++run, y += 8) {
    const int high = Field(block + 32, run, 4);
    const auto word = Load<uint16_t>(block + 48 + int64_t{2} * (run / 8));
    OneBitRun(block[run] | (high & 7) << 8, FromHalf(static_cast<uint16_t>(scale_bits)),
              word >> run / 2 % 4 * 3 & 7, high >= 8, y);
  }
}

// The decoders, in the order of kPackedFormats.
constexpr BlockDecoder kDecoders[] = {Q4OrQ5<4, false>,
                                      Q4OrQ5<4, true>,
                                      Q4OrQ5<5, false>,
                                      Q4OrQ5<5, true>,
                                      Q8<2>,
                                      Q8<4>,
                                      Q2K,
                                      Q3K,
                                      Q4KOrQ5K<4>,
                                      Q4KOrQ5K<5>,
                                      Q6K,
                                      Q8K,
                                      Iq2Xxs,
                                      Iq2Xs,
                                      Iq3Xxs,
                                      Iq1S,
                                      Iq4Nl,
                                      Iq3S,
                                      Iq2S,
                                      Iq4Xs,
                                      Iq1M,
                                      Tq1Zero,
                                      Tq2Zero,
                                      Mxfp4,
                                      Nvfp4,
                                      Q1Zero,
                                      Q2Zero};
static_assert(std::size(kDecoders) == std::size(kPackedFormats));

BlockDecoder DecoderOf(const PackedFormat& format) { return kDecoders[&format - kPackedFormats]; }

template <class T>
void DequantizePacked(const KernelContext& context) {
  const PackedFormat& format = PackedFormat::Of(context.attributes());
  const BlockDecoder decode = DecoderOf(format);
  const std::span<const uint8_t> blocks = context.Input<uint8_t>(0);
  T* output = context.Output<T>(0).data();
  ParallelItems(context, std::ssize(blocks) / format.bytes, 4 * format.elements, [&](int64_t i) {
    float numbers[kLargestBlock];
    decode(blocks.data() + i * format.bytes, numbers);
    std::copy_n(numbers, format.elements, output + i * format.elements);
  });
}

}  // namespace

void CheckDequantizePacked(PrepareContext& context) {
  const ElementType type = context.output(0).type();
  if (!kFloats.contains(type)) Fail(TENON_UNSUPPORTED, "no kernel for a result of ", type);
}

Kernel MakeDequantizePacked(PrepareContext& context) {
  return {context.output(0).type() == kFloat32 ? DequantizePacked<float>
                                               : DequantizePacked<double>};
}

}  // namespace tenon::cpu
