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
#pragma GCC unroll 2
    for (int64_t i = 0; i < lines; ++i) {
      std::memcpy(target + i * to.across * kSize, source + i * from.across * kSize, kSize);
    }
  }
}

using FourWords [[gnu::vector_size(16)]] = uint32_t;

void TransposeFourWords(FourWords (&rows)[4]) {
  for (int round = 0; round < 2; ++round) {
    const auto [a, b, c, d] = rows;
    rows[0] = __builtin_shufflevector(a, c, 0, 4, 1, 5);
    rows[1] = __builtin_shufflevector(a, c, 2, 6, 3, 7);
    rows[2] = __builtin_shufflevector(b, d, 0, 4, 1, 5);
    rows[3] = __builtin_shufflevector(b, d, 2, 6, 3, 7);
  }
}

// Copies contiguous lines of up to four words, as if each had four. The excess belongs to later
// lines, so the last ones are left. Returns how many lines it has copied.
template <bool kGathers>
int64_t CopyFourAtOnce(LineSide tensor, LineSide tile, int64_t length, int64_t lines) {
  int64_t i = 0;
  for (; i + 7 <= lines; i += 4) {
    const auto line = [&](int k) { return tensor.data + (i + k) * tensor.across * 4; };
    // The rows that the lines lack stand for their last one.
    const auto row = [&](int k) {
      return tile.data + (std::min<int64_t>(k, length - 1) * tile.along + i) * 4;
    };
    FourWords block[4];
    for (int k = 0; k < 4; ++k) std::memcpy(&block[k], kGathers ? line(k) : row(k), 16);
    TransposeFourWords(block);
    // What is written later replaces the excess.
    for (int k = 0; k < 4; ++k) {
      std::memcpy(kGathers ? row(3 - k) : line(k), &block[kGathers ? 3 - k : k], 16);
    }
  }
  return i;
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
    int64_t done = 0;
    if (size == 4 && from.along == 1 && from.across == length && to.across == 1) {
      done = CopyFourAtOnce<true>(from, to, length, lines);
    } else if (size == 4 && to.along == 1 && to.across == length && from.across == 1) {
      done = CopyFourAtOnce<false>(to, from, length, lines);
    }
    from.data += done * from.across * size;
    to.data += done * to.across * size;
    const auto copy = size == 1   ? CopyAcross<1>
                      : size == 2 ? CopyAcross<2>
                      : size == 4 ? CopyAcross<4>
                                  : CopyAcross<8>;
    copy(from, to, length, lines - done);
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
