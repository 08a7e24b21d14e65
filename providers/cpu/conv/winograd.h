// Convolutions by Winograd's minimal filtering algorithm, and what its two forms share: tiles of
// two axes for 3x3 kernels, and tiles of one axis for kernels such as 7 or 5x1.
//
// An output must depend only on its own window, to within rounding. The transforms spread the
// rounding error of a tile's largest input over all its outputs, so each form detects the tiles for
// which that would not hold. Such tiles are called "out of range", and are computed directly.

#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>

#include "providers/cpu/conv/convolution.h"

namespace tenon::cpu {

struct WinogradChoice {
  // Chooses for the node's convolution. If the size of its image is not known yet, this guesses it.
  // `preparing` is null in a check and in a run.
  static WinogradChoice Of(const Context& context, const Filter& filter,
                           const PrepareContext* preparing);

  int size = 0;  // The outputs along each axis of a tile, or 0 if direct convolution is faster.
  bool is_along_one_axis = false;
  bool rounds_to_int16 = false;
};

// Both need one group and strides of 1. They pack input 1, which must be dense float32.
std::unique_ptr<Convolution> WinogradConvolution(const Packer& packer, const Filter& filter,
                                                 WinogradChoice choice);
std::unique_ptr<Convolution> LineWinogradConvolution(const Packer& packer, const Filter& filter);

// The number of tiles along an axis of `outputs` outputs. With a dilation, the outputs of a tile
// are that far apart, and so many tiles are interleaved.
inline int64_t CountTiles(int64_t outputs, int64_t size, int64_t dilation) {
  return outputs / (size * dilation) * dilation + std::min(outputs % (size * dilation), dilation);
}

// The distance between the positions of transformed tiles. It is an odd number of cache lines, so
// that a tile's positions map to different cache sets.
inline int64_t PositionStride(int64_t tiles, int64_t channels) {
  constexpr int64_t kLine = 16;
  return (CeilDiv(tiles * channels, kLine) | 1) * kLine;
}

// The weights without a transform. They measure the range of tiles, and compute those that are out
// of range.
class PlainFilter {
 public:
  PlainFilter(const Packer& packer, const Filter& filter);

  // The weights of one panel of output channels, as [tap][input channel][column].
  const float* Panel(int64_t panel) const {
    return weights_ + panel * layout_.width * filter_.inputs * filter_.taps();
  }
  // The factor by which each input channel's values are multiplied when a tile's range is checked.
  // It is proportional to the channel's largest weight, and at least 1. Weights that are huge or
  // not finite put every tile out of range.
  const float* strengths() const { return strengths_; }

  // Computes these outputs directly. Each is given by its pixel index in the whole batch.
  void Compute(const Context& context, const ConvolutionRun& run,
               std::span<const int64_t> pixels) const;

 private:
  void CopyWindow(const ConvolutionRun& run, int64_t pixel, float* target) const;

  Filter filter_;
  PanelLayout layout_;
  const float* weights_;
  const float* strengths_;
};

}  // namespace tenon::cpu
