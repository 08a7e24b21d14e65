// The transforms of Winograd's F(2x2, 3x3), F(4x4, 3x3) and F(4, 4), on images with their channels
// last.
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

// The largest input of a tile may be this many times the largest input of a window. The error of an
// output then stays below about 5e-6 of what its own window could contribute.
inline constexpr float kMostRange = 16;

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
  int64_t lead;  // How many floats ahead of each pixel to prefetch, or 0.
};

// Transforms one tile of inputs, and checks its range. The transforms spread the rounding error of
// the tile's largest input over all its outputs. This returns false if that error is too large for
// the window of some output. That is so if the tile has a NaN, an infinity or an outlier, or has a
// window of zeros beside other values.
[[nodiscard]] bool TransformInputTile(Isa isa, int size, const InputTile& tile, float* positions,
                                      int64_t position_stride);

struct OutputTile {
  // Applies the activation to the stored outputs, if it needs a pass of its own.
  void FinishActivation(Isa isa) const {
    for (int64_t y = 0; epilogue.activation.needs_pass() && y < rows; ++y) {
      float* row = pixels + y * row_stride;
      const int64_t joined = column_stride == channels ? columns : 1;
      Activate(isa, epilogue.activation, row, row, joined * channels, columns / joined,
               column_stride);
    }
  }

  float* pixels;
  int64_t row_stride;
  int64_t column_stride;
  int64_t channels;
  int64_t rows;  // As in InputTile.
  int64_t columns;
  Epilogue epilogue;
};

void TransformOutputTile(Isa isa, int size, const float* positions, int64_t position_stride,
                         const OutputTile& tile);

// F(4, 4) computes tiles of four outputs along one axis, from four taps and seven inputs.
inline constexpr int kLineTile = 4;
inline constexpr int kLinePositions = 7;

// Like TransformWeights, for up to four taps. The missing ones count as zeros.
void TransformLineWeights(Isa isa, const float* taps, int64_t tap_count, int64_t count,
                          float* positions, int64_t position_stride);

// Consecutive tiles, which begin four pixels apart.
struct InputTiles {
  const float* const* pixels;
  int64_t tiles;
  int64_t channels;
  const float* strengths;
  // Receives the largest magnitude in each pixel, after weighting by the strengths. A NaN counts as
  // infinite.
  float* sizes;
};

// In each position, the rows of the tiles follow one another.
void TransformInputLine(Isa isa, const InputTiles& line, float* positions, int64_t position_stride);
void TransformOutputLine(Isa isa, const float* positions, int64_t position_stride,
                         const OutputTile& tile);

}  // namespace tenon::cpu
