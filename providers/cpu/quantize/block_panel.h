// Products with weights of 2, 4 or 8 bits that have a scale for each block of a column.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

// Panels of PanelLayout's full width, one after the other. A word holds consecutive weights of
// one column, the first in its lowest bits.
struct BlockWeights {
  int64_t blocks;
  int64_t block_size;  // A multiple of 16.
  int bits;
  const uint32_t* words;  // Each panel is [word][column].
  const float* scales;    // Each panel is [block][column].
  const float* zeros;     // Likewise, or null for the middle of the range.
};

// Rows of A, padded with zeros to whole blocks.
struct BlockRows {
  // Either floats, or int8 with the even elements of each eight first if the weights have 4 bits.
  const void* data;
  const float* sums;    // Of each block's elements.
  const float* scales;  // Of each block of int8; null for floats.
};

// For dot products, with weights of 4 or 8 bits. Each block gets the scale that takes its largest
// magnitude to 127.
void QuantizeBlocks(Isa isa, const BlockWeights& weights, const float* input, int64_t count,
                    int8_t* output, float* sums, float* scales);

// `c` and `bias`, which may be null, start at the panel.
void MultiplyBlockPanel(Isa isa, const BlockWeights& weights, int64_t panel, const BlockRows& a,
                        int64_t begin, int64_t end, const float* bias, float* c, int64_t c_stride,
                        int64_t columns);

// Writes the panel as the float product takes it, `width` wide.
void DequantizePanel(Isa isa, const BlockWeights& weights, int64_t panel, int64_t width,
                     float* target);

}  // namespace tenon::cpu
