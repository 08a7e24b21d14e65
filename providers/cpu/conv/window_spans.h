// Divides the outputs of a sliding window into spans that have the same taps inside the image, so
// that inner loops never test for padding.
//
// For example, a window of 3 with a padding of 1 on a row of 5 pixels gives three spans: output 0
// with two taps, outputs 1 to 3 with three taps, and output 4 with two taps.

#pragma once

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// One position of the kernel, as two offsets that count elements.
struct Tap {
  int64_t input;   // Into the whole batch of images, for the span's first window.
  int64_t weight;  // Into the kernel.
};

// Consecutive outputs along the last spatial axis, which all have the same taps.
struct WindowSpan {
  int64_t first;  // The pixel index of the first output, in the whole batch.
  int64_t count;
  int64_t step;               // How many input pixels one window is from the next.
  std::span<const Tap> taps;  // The taps that lie inside the image.
};

// Calls `body` for every span of `images` images of one channel, on all threads.
void ForEachWindowSpan(const Context& context, const Window& window, int64_t images,
                       absl::FunctionRef<void(const WindowSpan&)> body);

}  // namespace tenon::cpu
