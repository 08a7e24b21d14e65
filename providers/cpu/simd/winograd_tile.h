// The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3), on images with their channels last.
//
// A tile of `size` by `size` outputs is made from `size + 2` squared inputs. Transformed, each of
// those positions is a row of channels, and the rows are `position_stride` apart.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"
#include "providers/cpu/simd/activation.h"

namespace tenon::cpu {

inline constexpr int kMaxPositions = 36;

// `taps` are the nine weights as arrays of `count` elements, which must be whole vectors. The
// result has one such array for each position.
void TransformWeights(Isa isa, int size, const float* taps, int64_t count, float* positions,
                      int64_t position_stride);

// `pixels` point at the tile's inputs, row by row; at zeros, where they lie in the padding.
void TransformInputTile(Isa isa, int size, const float* const* pixels, int64_t channels,
                        float* positions, int64_t position_stride);

struct OutputTile {
  float* pixels;
  int64_t row_stride;
  int64_t channels;
  int64_t rows;  // Fewer than the size at the image's edges.
  int64_t columns;
  Epilogue epilogue;
};

void TransformOutputTile(Isa isa, int size, const float* positions, int64_t position_stride,
                         const OutputTile& tile);

}  // namespace tenon::cpu
