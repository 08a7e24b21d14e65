// Runs consecutive convolutions depth-first, on images that are too large for the cache. Each
// thread takes a band of a few rows through all the convolutions before it starts the next band.
// The intermediate feature maps, and their padded copies, therefore never exist as a whole. A row
// is one step along the first spatial axis.
//
// For example, two rows of output from a 1x1 and then a 3x3 convolution need four rows of the map
// in between. The next band keeps two of those rows, and computes two new ones.

#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "providers/cpu/conv/convolution.h"

namespace tenon::cpu {

// The bands and the weights share a level-2 cache with the data that streams through it. All sizes
// count floats.
struct BandSizes {
  explicit BandSizes(const Context& context)
      : map(CachesOf(context).level2 * 3 / 8),
        weights(CachesOf(context).level2 / 4),
        bands(CachesOf(context).level2 / 4) {}

  int64_t map;      // The largest feature map that counts as cached.
  int64_t weights;  // The most weights that count as cached.
  int64_t bands;
};

// One convolution of a chain. Only the last may have a method whose bands must be aligned.
struct Stage {
  Stage(const NodeView& node, const Image& image, Shape filter, const Convolution& method,
        const Epilogue& epilogue)
      : method(&method),
        epilogue(epilogue),
        window(node.attributes(), image.space, filter.subspan(2)),
        input_row(ElementCount(Shape(window.input).subspan(1)) * image.channels),
        output_row(ElementCount(Shape(window.output).subspan(1)) * filter[0]),
        weights(ElementCount(filter)) {}

  int64_t InputRowsFor(int64_t rows) const {
    return (rows - 1) * window.strides[0] + window.extent(0);
  }

  const Convolution* method;
  Epilogue epilogue;
  Window window;
  int64_t input_row;  // The number of floats in one row of the input.
  int64_t output_row;
  int64_t weights;
};

// Is given the floats of `count` rows, from the row `first` of the whole batch on.
using RowVisitor = absl::FunctionRef<void(int64_t first, int64_t count, float* rows)>;

// Where the input of a chain comes from, and where its result goes.
struct ChainEnds {
  int64_t batch;
  // With `produce`, this is only prefetched. It is the memory that `produce` reads, or null.
  const float* input;
  float* output;                        // Null if only `consume` needs the result.
  std::optional<RowVisitor> produce{};  // Writes rows of the input, just before they are read.
  std::optional<RowVisitor> consume{};  // Reads each row of the result, just after it is written.
};

// Runs the stages in bands and returns true, or returns false if bands would not be faster.
// `largest` is the number of floats in the largest map that bands would keep in the cache.
bool RunInBands(const Context& context, std::span<const Stage> stages, int64_t largest,
                const ChainEnds& ends);

// Serves the same ends without bands. `compute` makes the whole result from the whole input. The
// two shapes are their rows, and the floats in a row.
void RunWithoutBands(const Context& context, const ChainEnds& ends, Shape input_shape,
                     Shape output_shape,
                     absl::FunctionRef<void(const float* input, float* output)> compute);

}  // namespace tenon::cpu
