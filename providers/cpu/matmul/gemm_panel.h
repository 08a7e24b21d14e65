// The one matrix product: rows of A, read in place, times one packed panel of B.

#pragma once

#include <cstdint>
#include <span>

#include "providers/cpu/settings.h"
#include "providers/cpu/elementwise/activate.h"

namespace tenon::cpu {

// B is packed as panels of `width` columns, one after the other and each row-major. The last may
// be narrower, padded with zeros to a multiple of `lanes`.
struct PanelLayout {
  int64_t count(int64_t columns) const { return CeilDiv(columns, width); }
  int64_t padded(int64_t columns) const { return CeilDiv(columns, lanes) * lanes; }

  int64_t lanes;
  int64_t width;
};

PanelLayout PanelLayoutOf(Isa isa);

inline constexpr int64_t kTileRows = 6;

// C = epilogue(A B).
struct Product {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;

  const float* a = nullptr;
  int64_t a_stride = 0;
  // For a convolution, which never builds its A. Row i starts at `a + row_starts[i]`, and is
  // gathered from equally long runs that start at these offsets from there.
  const int64_t* row_starts = nullptr;
  std::span<const int64_t> runs{};

  const float* b = nullptr;  // Packed.
  int64_t b_spare_rows = 0;  // Of each panel, after the `depth` that are used.
  float* c = nullptr;
  int64_t c_stride = 0;
  Epilogue epilogue{};
};

// Computes one panel's columns for the rows from `begin` to `end`. The sum for an element is taken
// in the same order however the work is divided.
void MultiplyPanel(Isa isa, const Product& product, int64_t panel, int64_t begin, int64_t end);

}  // namespace tenon::cpu
