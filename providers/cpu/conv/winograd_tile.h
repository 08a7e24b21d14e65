// The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3), on images with their channels last.
//
// A tile of `size` by `size` outputs is made from `size + 2` squared inputs. Transformed, each of
// those positions is a row of channels, and the rows are `position_stride` apart.

#pragma once

#include <array>
#include <cstdint>

#include "providers/cpu/settings.h"
#include "providers/cpu/elementwise/activate.h"

namespace tenon::cpu {

inline constexpr int kMaxPositions = 36;

// `taps` are the nine weights as arrays of `count` elements, which must be whole vectors. The
// result has one such array for each position.
void TransformWeights(Isa isa, int size, const float* taps, int64_t count, float* positions,
                      int64_t position_stride);

struct InputTile {
  // Row by row. Those that lie in the padding point at zeros.
  std::array<const float*, kMaxPositions> pixels;
  int64_t channels;
  const float* strengths;  // For each channel, how much its values count. None is below 1.
  int64_t rows;            // Of outputs. Fewer than the size at the image's edges.
  int64_t columns;
};

// The transforms give every output of a tile the rounding error of the tile's largest input. This
// returns false if that is too much for some output's own window: if the tile has a NaN or an
// infinity, an outlier, or a window of zeros beside values that are not.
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
