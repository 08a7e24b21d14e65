// Describes one matrix product, C = epilogue(A B), apart from the way in which B is stored.

#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "providers/cpu/elementwise/activate.h"
#include "providers/cpu/settings.h"

namespace tenon::cpu {

// Every format stores B as consecutive panels of `width` columns. The last panel may be narrower,
// and is padded with zeros to a multiple of `lanes`. With AVX2, for example, 35 columns become
// panels of 16, 16 and 8.
struct PanelLayout {
  int64_t count(int64_t columns) const { return CeilDiv(columns, width); }
  int64_t padded(int64_t columns) const { return CeilDiv(columns, lanes) * lanes; }
  // How many of a matrix's columns are in this panel, without and with the padding.
  int64_t columns_in(int64_t panel, int64_t columns) const {
    return std::min(width, columns - panel * width);
  }
  int64_t width_of(int64_t panel, int64_t columns) const {
    return padded(columns_in(panel, columns));
  }

  int64_t lanes;
  int64_t width;
};

// The number of rows of C that a micro-kernel keeps in registers.
inline constexpr int64_t kTileRows = 6;

// A product of a few rows takes as long as reading its weights from main memory. The processor's
// own prefetcher stops at each page, so the kernels prefetch this many bytes ahead. On a Zen 5,
// that reads 1.4 times as fast.
inline constexpr int64_t kStreamingLead = 8192;

struct Product {
  const float* row(int64_t index) const {
    return a + (row_starts != nullptr ? row_starts[index] : index * a_stride);
  }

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
  // If A is a buffer that is filled again for the next product, the memory that it is then filled
  // from, in the same layout. A kernel may prefetch it.
  const float* next_a = nullptr;
  // Whether A is already in the form that Weights::Stage makes. Offsets then count its words.
  bool is_staged = false;

  int64_t matrix = 0;  // Which of the weights' matrices is B.

  // Has the last panel go first. If products with the same weights alternate, each starts with the
  // panels that are still in the cache.
  bool is_backwards = false;

  float* c = nullptr;
  int64_t c_stride = 0;
  Epilogue epilogue{};
};

// The part of a product that one thread computes at a time: one panel's columns, for the rows from
// `begin` up to `end`. An element's sum never depends on how the rows are divided.
struct PanelTask {
  int64_t panel;
  int64_t begin;
  int64_t end;
  float* buffer = nullptr;  // The thread's own aligned memory, of Weights::BufferSize floats.
  // If the weights stay in the cache, a kernel may prefetch these rows of A instead.
  std::span<const float> upcoming{};
};

}  // namespace tenon::cpu
