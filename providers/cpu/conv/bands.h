// Convolutions in a row, on images that overflow the cache. Each thread takes its rows through all
// of them in bands, so the maps between them, and their padded copies, never exist as a whole.

#pragma once

#include <cstdint>
#include <span>

#include "providers/cpu/conv/convolution.h"

namespace tenon::cpu {

// In floats. The bands and the weights share a level-2 cache with the lines that stream through it.
inline constexpr int64_t kCachedMap = 96 << 10;
inline constexpr int64_t kBandWeights = 64 << 10;

struct Stage {
  // Of a Conv on two axes. The method may not be Winograd's, whose results would depend on where
  // the bands begin.
  Stage(const NodeView& node, const Convolution& method, const float* weights,
        const Epilogue& epilogue)
      : method(&method),
        weights(weights),
        epilogue(epilogue),
        window(node.attributes(), Image(node).space, node.input(1).shape().subspan(2)),
        input_row(window.input[1] * Image(node).channels),
        output_row(window.output[1] * node.input(1).shape()[0]) {}

  int64_t InputRowsFor(int64_t rows) const {
    return (rows - 1) * window.strides[0] + window.extent(0);
  }

  const Convolution* method;
  const float* weights;
  Epilogue epilogue;
  Window window;
  int64_t input_row;  // In floats.
  int64_t output_row;
};

// Does nothing and returns false unless that is faster. `largest` is the size of the largest map
// that it would spare.
bool RunInBands(const Context& context, std::span<const Stage> stages, int64_t largest,
                int64_t batch, const float* input, float* output);

}  // namespace tenon::cpu
