#include "providers/cpu/reduce/line_tiles.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "providers/cpu/common/strided.h"

namespace tenon::cpu {
namespace {

// One side of a copy. The strides count elements.
struct LineSide {
  std::byte* data;
  int64_t along;   // From one element of a line to the next.
  int64_t across;  // From one line to the next.
};

template <size_t kSize>
void CopyAcross(LineSide from, LineSide to, int64_t length, int64_t lines) {
  for (int64_t j = 0; j < length; ++j) {
    const std::byte* source = from.data + j * from.along * kSize;
    std::byte* target = to.data + j * to.along * kSize;
#pragma GCC unroll 4
    for (int64_t i = 0; i < lines; ++i) {
      std::memcpy(target + i * to.across * kSize, source + i * from.across * kSize, kSize);
    }
  }
}

[[gnu::noinline]] void CopyLines(LineSide from, LineSide to, size_t size, int64_t length,
                                 int64_t lines) {
  if (from.across == 1 && to.across == 1) {
    for (int64_t j = 0; j < length; ++j) {
      std::memcpy(to.data + j * to.along * size, from.data + j * from.along * size, lines * size);
    }
  } else if (size == 4 && length >= 4 && from.along == 1 && to.across == 1) {
    TransposeWords(from.data, from.across, to.data, to.along, length, lines);
  } else if (size == 4 && length >= 4 && from.across == 1 && to.along == 1) {
    TransposeWords(from.data, from.along, to.data, to.across, lines, length);
  } else {
    const auto copy = size == 1   ? CopyAcross<1>
                      : size == 2 ? CopyAcross<2>
                      : size == 4 ? CopyAcross<4>
                                  : CopyAcross<8>;
    copy(from, to, length, lines);
  }
}

[[gnu::noinline]] void ExchangeLines(const AroundAxis& around, void* tensor, const LineTile& tile,
                                     bool gathers) {
  const size_t size = tile.element_size;
  // Copies `count` lines, from line i of the tile on. They are `apart` in the tile, and `stride`
  // elements apart in the tensor.
  const auto copy = [&](int64_t i, int64_t count, int64_t apart, int64_t stride) {
    LineSide from = {static_cast<std::byte*>(tensor) + around.start_of(tile.first + i) * size,
                     around.inner, stride};
    LineSide to = {static_cast<std::byte*>(tile.data) + i * size, tile.pitch, apart};
    if (!gathers) std::swap(from, to);
    CopyLines(from, to, size, around.size, count);
  };
  constexpr int64_t kWorthOneCopy = 8;
  if (around.inner < kWorthOneCopy) {
    for (int64_t i = 0; i < std::min(around.inner, tile.count); ++i) {
      copy(i, CeilDiv(tile.count - i, around.inner), around.inner, around.size * around.inner);
    }
    return;
  }
  for (int64_t i = 0, adjacent = 0; i < tile.count; i += adjacent) {
    adjacent = std::min(around.inner - (tile.first + i) % around.inner, tile.count - i);
    copy(i, adjacent, 1, 1);
  }
}

}  // namespace

void GatherLines(const AroundAxis& around, const void* tensor, const LineTile& tile) {
  ExchangeLines(around, const_cast<void*>(tensor), tile, /*gathers=*/true);
}

void ScatterLines(const AroundAxis& around, const LineTile& tile, void* tensor) {
  ExchangeLines(around, tensor, tile, /*gathers=*/false);
}

}  // namespace tenon::cpu
