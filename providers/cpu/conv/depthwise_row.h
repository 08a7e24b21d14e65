// Vector code for convolutions whose vectors run along the channels of a pixel: depthwise ones, and
// those whose groups are no wider than a vector.
//
// A group of n channels takes n rounds, each of which is a depthwise convolution. After each round
// the sums move on by one lane within their group, so every sum meets every input channel of its
// group, and ends in the lane where it began. The inputs are never shuffled.

#pragma once

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "providers/cpu/elementwise/activate.h"
#include "providers/cpu/matmul/weights.h"

namespace tenon::cpu {

// Weights in the order in which ConvolveRow reads them: [vector][round][tap][lane]. If the channels
// do not fill their last vector, it overlaps the one before. If they do not fill one vector, they
// are repeated in it.
struct LaneWeights {
  // Returns a weight, given an output channel and an input channel within that output's group.
  using Source = absl::FunctionRef<float(int64_t output, int64_t input, int64_t tap)>;

  // `group` must divide both the channels and the lanes of a vector. The result counts as the
  // packed form `layout` of the node's input `input`.
  LaneWeights(const Packer& packer, size_t input, const std::string& layout, int64_t channels,
              int64_t group, int64_t taps, Source source);

  int64_t group;
  int64_t taps;
  const float* data;
};

// The taps that differ only in their position along the last axis.
struct KernelRow {
  int64_t input;  // The offset of the row of the image that they read.
  int64_t tap;    // The index of the first of them.
};

// Consecutive outputs along the last axis. All offsets and steps count floats.
struct OutputRow {
  // If `channels` is less than a vector, a whole vector must still be readable at each pixel of the
  // input, and at the bias.
  const float* input;
  std::span<const KernelRow> kernel_rows;
  int64_t kernel_width;
  int64_t first;  // Where in a row of the image the first output has its first tap.
  int64_t end;    // Taps before 0, or from here on, lie in the padding and are left out.
  int64_t tap_step;
  int64_t window_step;

  int64_t count;
  int64_t channels;
  float* output;
  int64_t output_step;
  Epilogue epilogue;
};

void ConvolveRow(Isa isa, const LaneWeights& weights, const OutputRow& row);

}  // namespace tenon::cpu
