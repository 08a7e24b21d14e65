// The float32 micro-kernel behind every dense product. It multiplies rows of A, which it reads in
// place, by one packed panel of B.

#pragma once

#include <cstdint>
#include <span>

#include "providers/cpu/elementwise/activate.h"
#include "providers/cpu/settings.h"

namespace tenon::cpu {

// B is packed as consecutive panels of `width` columns, each of them row-major. The last panel may
// be narrower, and is padded with zeros to a multiple of `lanes`. With AVX2, for example, 35
// columns become panels of 16, 16 and 8.
struct PanelLayout {
  int64_t count(int64_t columns) const { return CeilDiv(columns, width); }
  int64_t padded(int64_t columns) const { return CeilDiv(columns, lanes) * lanes; }

  int64_t lanes;
  int64_t width;
};

PanelLayout PanelLayoutOf(Isa isa);

// The number of rows of C that the micro-kernel keeps in registers.
inline constexpr int64_t kTileRows = 6;

// C = epilogue(A B).
struct Product {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;

  const float* a = nullptr;
  int64_t a_stride = 0;
  // These two let a convolution read its image as A, without im2col. Row i starts at `a +
  // row_starts[i]` instead of `a + i * a_stride`. It consists of equally long runs of elements, and
  // `runs` has the offset of each from the row's start.
  const int64_t* row_starts = nullptr;
  std::span<const int64_t> runs{};

  const float* b = nullptr;  // Packed as PanelLayout describes.
  int64_t b_spare_rows = 0;  // The unused rows that each panel has after its first `depth`.
  float* c = nullptr;
  int64_t c_stride = 0;
  Epilogue epilogue{};
};

// Computes one panel's columns for the rows from `begin` to `end`. The sum for an element is taken
// in the same order however the work is divided.
void MultiplyPanel(Isa isa, const Product& product, int64_t panel, int64_t begin, int64_t end);

}  // namespace tenon::cpu
