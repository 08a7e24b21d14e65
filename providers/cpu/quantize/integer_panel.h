// The micro-kernel behind the products of 8-bit integers. It multiplies rows of unsigned A, which
// it reads in place, by one packed panel of signed B.
//
// Each step takes one 32-bit word of A. With dot-product instructions, a word holds four bytes.
// Without them it holds two elements widened to int16, because x86's older instruction for bytes
// (PMADDUBSW) saturates at 16 bits.

#pragma once

#include <cstdint>
#include <span>

#include "providers/cpu/matmul/product.h"
#include "providers/cpu/quantize/quantize_bytes.h"

namespace tenon::cpu {

// How many elements a word of A holds.
inline int64_t WordDepth(const Settings& settings) { return settings.dot_products ? 4 : 2; }
// The number that the caller must subtract from each unsigned element of A.
inline int32_t ElementOffset(const Settings& settings) {
  return settings.dot_products ? kDotOffset : 0;
}

// The output stage, which turns int32 sums into results. Each array has one entry for each column,
// plus one vector of padding.
struct Finish {
  // Each sum is first corrected to sum + offset - zero_point * (the sum of the row of A).
  const int32_t* offsets;
  const int32_t* zero_points;  // Null if all are zero.
  // Unless the result is int32, the corrected sum is multiplied by the scale. A float32 result then
  // gets the bias added.
  const float* scales;
  const float* bias;

  ElementType type;
  ZeroPoint zero;  // The zero point of the result, if that is quantized.
  void* c;
  int64_t c_stride;
  // These two apply only to a float32 result, and as in Epilogue.
  const float* residual = nullptr;
  Activation activation{};
};

struct IntegerProduct {
  int64_t columns;
  int64_t first_column;  // The index of this product's first column in the arrays of the Finish.
  // These describe A as in Product, except that `runs` must not be empty. Each run is read to the
  // end of its last word.
  const void* a;
  int64_t a_stride;
  const int64_t* row_starts;
  std::span<const int64_t> runs;
  int64_t run_length;
  // B has panels as in PanelLayout, padded with zeros. Each panel is laid out as
  // [word][column][element of the word].
  const int8_t* b;
};

void MultiplyIntegerPanel(const Settings& settings, const IntegerProduct& product,
                          const Finish& finish, const PanelTask& task);

// Applies the output stage to `rows` whole rows of the result, from the row `first` on. The sums
// are given as floats that hold integers, and need no correction for zero points.
void FinishFloatSums(Isa isa, const Finish& finish, const float* sums, int64_t first, int64_t rows);

}  // namespace tenon::cpu
