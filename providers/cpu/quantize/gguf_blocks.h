// The block formats of weights that GGUF files hold. They differ only in how they store three
// things: a small code for each element, and a scale and perhaps an offset for each group of them.

#pragma once

#include <cstdint>

#include "tenon/packing.hpp"

namespace tenon::cpu {

// One block, taken apart.
struct GgufBlock {
  static constexpr int64_t kMostElements = 256;
  static constexpr int64_t kMostGroups = 16;

  uint8_t codes[kMostElements];
  float scales[kMostGroups];
  float offsets[kMostGroups];
};

// An element is scale * (code - zero), or else scale * levels[code]. Its group's offset is then
// added, if the format has offsets.
struct GgufFormat {
  static const GgufFormat& Of(const PackedFormat& format);

  // Computes the elements of a block from `begin` up to `end`.
  void Dequantize(const GgufBlock& block, int64_t begin, int64_t end, float* target) const;

  // Reads the bytes of one block, which need not be aligned.
  void (*split)(const uint8_t* bytes, GgufBlock& block);
  int bits;       // The smallest of 2, 4 and 8 that holds a code.
  int64_t group;  // The number of elements that share a scale, which is a multiple of 16.
  int zero = 0;
  const float* levels = nullptr;  // Sixteen numbers.
  bool has_offsets = false;
};

}  // namespace tenon::cpu
