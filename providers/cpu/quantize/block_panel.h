// The micro-kernel of MatMulNBits. Its weights have 2, 4 or 8 bits, and each block of a column has
// its own scale and zero point.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

// The packed weights, as consecutive panels that all have PanelLayout's full width. A 32-bit word
// holds consecutive weights of one column, with the first in its lowest bits.
struct BlockWeights {
  int64_t blocks;
  int64_t block_size;  // A multiple of 16.
  int bits;
  const uint32_t* words;  // Each panel is [word][column].
  const float* scales;    // Each panel is [block][column].
  // Laid out like `scales`. If null, the zero point is the middle of the range.
  const float* zeros;
};

// Rows of A, padded with zeros to whole blocks.
struct BlockRows {
  // The elements are floats or int8. For int8 with 4-bit weights, each eight elements are stored in
  // the order 0, 2, 4, 6, 1, 3, 5, 7, to match the nibbles of a word.
  const void* data;
  const float* sums;    // The sum of each block's elements.
  const float* scales;  // The scale of each block of int8, or null for floats.
};

// Quantizes `count` blocks of A to int8, for the dot-product instructions and weights of 4 or 8
// bits. Each block gets the scale that maps its largest magnitude to 127.
void QuantizeBlocks(Isa isa, const BlockWeights& weights, const float* input, int64_t count,
                    int8_t* output, float* sums, float* scales);

// Computes one panel's columns for the rows from `begin` up to `end`. `c` and `bias` point to the
// panel's first column, and `bias` may be null.
void MultiplyBlockPanel(Isa isa, const BlockWeights& weights, int64_t panel, const BlockRows& a,
                        int64_t begin, int64_t end, const float* bias, float* c, int64_t c_stride,
                        int64_t columns);

// Dequantizes one panel into the packed form of the float32 product, with `width` columns.
void DequantizePanel(Isa isa, const BlockWeights& weights, int64_t panel, int64_t width,
                     float* target);

}  // namespace tenon::cpu
