// The one product of integers: rows of unsigned A, read in place, times a panel of signed B.
//
// A step takes one word of A. With dot products that is four bytes. Without, it is two elements
// widened to int16, because x86's older instruction for bytes saturates at 16 bits.

#pragma once

#include <cstdint>
#include <span>

#include "providers/cpu/conv/window_spans.h"
#include "providers/cpu/quantize/quantize_bytes.h"

namespace tenon::cpu {

// How many elements a word of A holds.
inline int64_t WordDepth(const Settings& settings) { return settings.dot_products ? 4 : 2; }
// What the product expects to be taken from each element of A.
inline int32_t ElementOffset(const Settings& settings) {
  return settings.dot_products ? kDotOffset : 0;
}

// From sums of products to results. The arrays have one entry for each column, and a vector more.
struct Finish {
  // sum + offset - zero_point * (the sum of the row of A)
  const int32_t* offsets;
  const int32_t* zero_points;  // Null if all are zero.
  // Unless the result is int32, that times the scale. Float32 then gets the bias.
  const float* scales;
  const float* bias;

  ElementType type;
  ZeroPoint zero;  // Of a quantized result.
  void* c;
  int64_t c_stride;
};

struct IntegerProduct {
  int64_t columns;
  int64_t first_column;  // Where they lie among those of the Finish.
  // As in Product, except that there is at least one run. Each is read to the end of its last word.
  const void* a;
  int64_t a_stride;
  const int64_t* row_starts;
  std::span<const int64_t> runs;
  int64_t run_length;
  // Panels as in PanelLayout, each [word][column][element of the word], with zeros as padding.
  const int8_t* b;
};

void MultiplyIntegerPanel(const Settings& settings, const IntegerProduct& product,
                          const Finish& finish, int64_t panel, int64_t begin, int64_t end);

// The weights are [tap][channel] and a vector more, each less its zero point, in the low half of a
// word.
void DepthwiseIntegerSpan(Isa isa, const uint8_t* images, ZeroPoint zero, const WindowSpan& span,
                          const int32_t* weights, const Finish& finish);

}  // namespace tenon::cpu
