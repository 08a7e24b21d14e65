// The micro-kernel for weights of 2, 4 or 8 bits, where each block of a column has its own scale.

#pragma once

#include <cstdint>

#include "providers/cpu/matmul/product.h"

namespace tenon::cpu {

// A weight is (code - zero point) * scale, or else levels[code] * scale.
//
// Every panel has PanelLayout's full width, and is a series of blocks. A block is a row with each
// column's scale, a row of zero points if there are any, and then rows of 32-bit words. A word
// holds consecutive codes of one column, with the first in its lowest bits.
struct BlockFormat {
  int64_t depth() const { return blocks * block_size; }
  int64_t header_rows() const { return has_zeros ? 2 : 1; }
  int64_t block_rows() const { return header_rows() + block_size * bits / 32; }
  // A block of A that is rounded to int8 takes this many words: its sum, its scale and its bytes.
  int64_t rounded_words() const { return 2 + block_size / 4; }

  int bits;
  int64_t block_size;  // A multiple of 16.
  int64_t blocks;
  bool has_zeros = false;
  float zero = 0;                 // The zero point of all blocks, unless they have their own.
  const float* levels = nullptr;  // Sixteen numbers that outlive the session, for 4 bits.
  // Whether A is rounded to int8, a block at a time. That needs the dot-product instructions, 4 or
  // 8 bits and no levels.
  bool rounds_input = false;
};

// Rounds one row of A, of `length` elements, and pads it with zeros to whole blocks. Each block
// gets the scale that maps its largest magnitude to 127.
void RoundBlocks(Isa isa, const BlockFormat& format, const float* row, int64_t length,
                 float* staged);

// Unpacks the weights in registers, again for every three rows. A must have whole blocks.
void MultiplyBlockPanel(Isa isa, const BlockFormat& format, const Product& product,
                        const PanelTask& task, const float* panel);

// Dequantizes some rows of a panel, and writes their first `width` columns.
void DequantizeRows(Isa isa, const BlockFormat& format, const float* panel, int64_t first_row,
                    int64_t rows, int64_t width, float* target);

}  // namespace tenon::cpu
