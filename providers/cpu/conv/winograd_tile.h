// The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3), on images with their channels last.
//
// A tile of `size` by `size` outputs is computed from `size + 2` by `size + 2` inputs, called its
// positions. In a transformed tile, each position is a row of channels, and the rows start
// `position_stride` elements apart.

#pragma once

#include <array>
#include <cstdint>

#include "providers/cpu/elementwise/activate.h"
#include "providers/cpu/settings.h"

namespace tenon::cpu {

inline constexpr int kMaxPositions = 36;

// Transforms the weights. `taps` has nine arrays of `count` elements, one for each tap of the
// kernel, and `count` must be a whole number of vectors. The result has one such array for each
// position.
void TransformWeights(Isa isa, int size, const float* taps, int64_t count, float* positions,
                      int64_t position_stride);

struct InputTile {
  // The tile's pixels in row-major order. Pixels that lie in the padding point to zeros.
  std::array<const float*, kMaxPositions> pixels;
  int64_t channels;
  const float* strengths;  // The factor for each channel in the range check. None is below 1.
  int64_t rows;            // Rows of outputs. There may be fewer than `size` at the image's edges.
  int64_t columns;
};

// Transforms one tile of inputs, and checks its range. The transforms spread the rounding error of
// the tile's largest input over all its outputs. This returns false if that error is too large for
// the window of some output. That is so if the tile has a NaN, an infinity or an outlier, or has a
// window of zeros beside other values.
[[nodiscard]] bool TransformInputTile(Isa isa, int size, const InputTile& tile, float* positions,
                                      int64_t position_stride);

struct OutputTile {
  float* pixels;
  int64_t row_stride;
  int64_t channels;
  int64_t rows;  // As in InputTile.
  int64_t columns;
  Epilogue epilogue;
};

void TransformOutputTile(Isa isa, int size, const float* positions, int64_t position_stride,
                         const OutputTile& tile);

}  // namespace tenon::cpu
