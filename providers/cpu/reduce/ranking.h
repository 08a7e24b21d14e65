// Sorts and selects numbers of any type by way of unsigned keys, with almost no branches that
// depend on the data.

#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <type_traits>

#include "providers/cpu/common/numbers.h"

namespace tenon::cpu {

// Maps a number to a key with the same order. Both zeros have one key, and NaN has the largest.
template <class T>
uint64_t SortKey(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
    const auto bits = std::bit_cast<Bits>(value + T{0});
    return (bits ^ ((0 - (bits / kSign)) | kSign)) | (Bits{0} - IsNan(value));
  } else {
    return static_cast<uint64_t>(value) - static_cast<uint64_t>(kLowest<T>);
  }
}

struct Ranked {
  uint64_t key;
  int64_t index;
};

// Sorts by key, and keeps the order of equal keys. `spare` is working memory of the same size. The
// result is one of the two.
std::span<Ranked> SortByKey(std::span<Ranked> items, std::span<Ranked> spare);

// Returns the key that sorting would put at position `n`. Overwrites the keys.
uint64_t NthKey(std::span<uint64_t> keys, int64_t n);

}  // namespace tenon::cpu
