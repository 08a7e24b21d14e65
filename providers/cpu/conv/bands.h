// Runs consecutive convolutions depth-first, on images that are too large for the cache. Each
// thread takes a band of a few rows through all the convolutions before it starts the next band.
// The intermediate feature maps, and their padded copies, therefore never exist as a whole.
//
// For example, two rows of output from a 1x1 and then a 3x3 convolution need four rows of the map
// in between. The next band keeps two of those rows, and computes two new ones.

#pragma once

#include <cstdint>
#include <span>

#include "providers/cpu/conv/convolution.h"

namespace tenon::cpu {

// The largest feature map that counts as cached, and the most weights that a chain may have, both
// in floats. The bands and the weights share a level-2 cache with the data that streams through it.
inline constexpr int64_t kCachedMap = 96 << 10;
inline constexpr int64_t kBandWeights = 64 << 10;

// One convolution of a chain.
struct Stage {
  // `node` is a Conv with two spatial axes. The method must not be Winograd's, because its results
  // would depend on where the bands begin.
  Stage(const NodeView& node, const Convolution& method, const Epilogue& epilogue)
      : method(&method),
        epilogue(epilogue),
        window(node.attributes(), Image(node).space, node.input(1).shape().subspan(2)),
        input_row(window.input[1] * Image(node).channels),
        output_row(window.output[1] * node.input(1).shape()[0]) {}

  int64_t InputRowsFor(int64_t rows) const {
    return (rows - 1) * window.strides[0] + window.extent(0);
  }

  const Convolution* method;
  Epilogue epilogue;
  Window window;
  int64_t input_row;  // The number of floats in one row of the input.
  int64_t output_row;
};

// Runs the stages in bands and returns true, or returns false if bands would not be faster.
// `largest` is the number of floats in the largest map that bands would avoid storing.
bool RunInBands(const Context& context, std::span<const Stage> stages, int64_t largest,
                int64_t batch, const float* input, float* output);

}  // namespace tenon::cpu
