// Convolution as a matrix product whose left operand is never built. Once the image is padded,
// every window has its taps at the same offsets from its corner, so the product reads the image in
// place, given each window's corner and that one list of offsets.

#pragma once

#include <cstdint>
#include <span>

#include "providers/cpu/conv/convolution.h"

namespace tenon::cpu {

struct PaddedImages {
  // The images have their channels last, and are padded with `fill`, which is zero for elements of
  // more than two bytes.
  PaddedImages(const Context& context, const Window& window, int64_t batch, int64_t channels,
               const void* images, size_t element_size, uint32_t fill);

  const void* data;  // If this is a copy, one word after it may be read.
  Dims strides;      // Of [batch, space..., channels].
};

// Offsets count elements. They are those of the first group.
struct WindowRows {
  WindowRows(const Context& context, const Filter& filter, const Window& window, int64_t batch,
             const void* images, size_t element_size, uint32_t fill);

  const void* data;  // As in PaddedImages.
  int64_t count;
  const int64_t* starts = nullptr;  // Null if the windows are the pixels, in order.
  std::span<const int64_t> runs{};  // Empty then too.
};

// How many runs a window is gathered from. Taps that touch in memory are one, which matters when
// there are few channels.
int64_t RunCount(const Filter& filter, Shape dilations);

}  // namespace tenon::cpu
