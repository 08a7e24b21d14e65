// Walking a sliding window in spans of outputs that see the same taps, so that inner loops never
// test for padding.

#pragma once

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// Offsets in elements, for channel 0.
struct Tap {
  int64_t input;   // Of the span's first window, in the whole batch of images.
  int64_t weight;  // In [tap][channel].
};

// Neighbouring outputs along the last spatial axis.
struct WindowSpan {
  int64_t first;  // The first output's pixel, in the whole batch.
  int64_t count;
  int64_t step;               // In input pixels, from one window to the next.
  std::span<const Tap> taps;  // Those inside the image.
  int64_t run;                // The taps come in runs of this many adjacent pixels.
  double padded_taps;         // How many are inside the image or its padding.
};

// On all threads, for `images` images with their channels last.
void ForEachWindowSpan(const Context& context, const Window& window, int64_t images,
                       int64_t channels, absl::FunctionRef<void(const WindowSpan&)> body);

}  // namespace tenon::cpu
