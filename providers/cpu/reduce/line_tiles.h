// Copies short lines into a tile where they lie side by side, so that vectors can run across the
// lines instead of along them. A line is what AroundAxis calls so.
//
//   three lines of two   a0 a1 b0 b1 c0 c1        the tile   a0 b0 c0 .. ..
//                                                            a1 b1 c1 .. ..

#pragma once

#include <cstddef>
#include <cstdint>

#include "providers/cpu/common/indices.h"

namespace tenon::cpu {

// Contiguous lines shorter than this are faster in a tile than one by one.
inline constexpr int64_t kShortLine = 9;

// Element j of line `first + i` is at data[j * pitch + i], for i below `count`.
struct LineTile {
  void* data;
  size_t element_size;
  int64_t pitch;
  int64_t first;
  int64_t count;
};

void GatherLines(const AroundAxis& around, const void* tensor, const LineTile& tile);
void ScatterLines(const AroundAxis& around, const LineTile& tile, void* tensor);

}  // namespace tenon::cpu
