// Convolution as a matrix product without im2col. Once the image is padded, every window has its
// taps at the same offsets from its corner. The product can therefore read the image in place,
// given the corner of each window and one list of offsets.
//
// For example, a 3x3 window on a padded image of width W with C channels is three runs of 3 * C
// contiguous elements, at the offsets 0, W * C and 2 * W * C.

#pragma once

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "providers/cpu/conv/convolution.h"

namespace tenon::cpu {

// Writes the offset of each point of a grid, in row-major order.
void GridOffsets(Shape counts, Shape steps, int64_t* offsets);

struct PaddedImages {
  static constexpr int64_t kSlack = 64;

  // Copies the images into scratch memory with the window's padding, if it has any. The images have
  // their channels last. `fill` is the padding value, and must be zero for elements of more than
  // two bytes.
  PaddedImages(const Context& context, const Window& window, int64_t batch, int64_t channels,
               const void* images, size_t element_size, uint32_t fill);
  // Makes such images of `words` words to a pixel, padded with zeros. `write` must write `count`
  // pixels from the index `first` on.
  using Writer = absl::FunctionRef<void(int64_t first, int64_t count, void* target)>;
  PaddedImages(const Context& context, const Window& window, int64_t batch, int64_t words,
               Writer write);

  const void* data;  // If this is a copy, kSlack more bytes after its end may be read.
  Dims strides;      // The strides of [batch, space..., channels].
};

// The windows of a convolution, as the rows of a Product's matrix A. Offsets count elements, and
// refer to the channels of the first group.
struct WindowRows {
  WindowRows(const Context& context, const Filter& filter, const Window& window, int64_t batch,
             const void* images, size_t element_size, uint32_t fill)
      : WindowRows(context, filter, window, batch,
                   {context, window, batch, filter.inputs, images, element_size, fill}) {}
  WindowRows(const Context& context, const Filter& filter, const Window& window, int64_t batch,
             const PaddedImages& images);

  const void* data;  // The padded images, as in PaddedImages.
  int64_t count;
  const int64_t* starts = nullptr;  // Null if window i is simply pixel i.
  std::span<const int64_t> runs{};  // Empty if `starts` is null.
};

// Returns how many contiguous runs a window consists of. Taps that are adjacent in memory form one
// run, which makes the product faster when there are few channels.
int64_t RunCount(const Filter& filter, Shape dilations);

}  // namespace tenon::cpu
