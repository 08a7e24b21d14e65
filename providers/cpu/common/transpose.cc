// TransposeWords. Memory bandwidth limits its speed, so it is compiled only for the baseline
// instruction set, and uses 4x4 blocks on every processor.

#include "providers/cpu/common/strided.h"

#include <algorithm>
#include <cstring>

#include "hwy/highway.h"

namespace tenon::cpu {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kWord = 4;

// These strides count bytes.
void Transpose4x4(const uint8_t* source, int64_t source_stride, uint8_t* target,
                  int64_t target_stride) {
  const hn::Full128<uint8_t> bytes;
  const hn::Full128<uint32_t> words;
  const auto load = [&](int64_t row) {
    return hn::BitCast(words, hn::LoadU(bytes, source + row * source_stride));
  };
  const auto store = [&](int64_t row, auto value) {
    hn::StoreU(hn::BitCast(bytes, value), bytes, target + row * target_stride);
  };
  const auto even_low = hn::InterleaveLower(words, load(0), load(2));
  const auto even_high = hn::InterleaveUpper(words, load(0), load(2));
  const auto odd_low = hn::InterleaveLower(words, load(1), load(3));
  const auto odd_high = hn::InterleaveUpper(words, load(1), load(3));
  store(0, hn::InterleaveLower(words, even_low, odd_low));
  store(1, hn::InterleaveUpper(words, even_low, odd_low));
  store(2, hn::InterleaveLower(words, even_high, odd_high));
  store(3, hn::InterleaveUpper(words, even_high, odd_high));
}

}  // namespace

void TransposeWords(const void* source, int64_t source_stride, void* target, int64_t target_stride,
                    int64_t rows, int64_t columns) {
  const auto from = [&](int64_t i, int64_t j) {
    return static_cast<const uint8_t*>(source) + (j * source_stride + i) * kWord;
  };
  const auto to = [&](int64_t i, int64_t j) {
    return static_cast<uint8_t*>(target) + (i * target_stride + j) * kWord;
  };
  const int64_t whole_rows = rows / 4 * 4;
  const int64_t whole_columns = columns / 4 * 4;
  // Sixteen words fill a cache line, so a band of 16 uses each line of the source completely before
  // moving on.
  for (int64_t band = 0; band < whole_rows; band += 16) {
    for (int64_t j = 0; j < whole_columns; j += 4) {
      for (int64_t i = band; i < std::min(band + 16, whole_rows); i += 4) {
        Transpose4x4(from(i, j), source_stride * kWord, to(i, j), target_stride * kWord);
      }
    }
  }
  // Three planes that become interleaved pixels, as in an RGB image, have their own fast path.
  const bool is_colour = columns == 3 && target_stride == 3;
  for (int64_t i = 0; is_colour && i < whole_rows; i += 4) {
    const hn::Full128<uint32_t> words;
    const auto plane = [&](int64_t j) {
      return hn::BitCast(words, hn::LoadU(hn::Full128<uint8_t>(), from(i, j)));
    };
    uint32_t pixels[12];
    hn::StoreInterleaved3(plane(0), plane(1), plane(2), words, pixels);
    std::memcpy(to(i, 0), pixels, sizeof(pixels));
  }
  for (int64_t j = whole_columns; !is_colour && j < columns; ++j) {
    for (int64_t i = 0; i < whole_rows; ++i) std::memcpy(to(i, j), from(i, j), kWord);
  }
  for (int64_t i = whole_rows; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) std::memcpy(to(i, j), from(i, j), kWord);
  }
}

}  // namespace tenon::cpu
