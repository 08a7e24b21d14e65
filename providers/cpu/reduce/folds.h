// Vector code that folds many elements into one total, such as their sum or their maximum. The
// reductions, ArgMax and TopK are built on it.

#pragma once

#include <cstdint>
#include <type_traits>

#include "providers/cpu/common/numbers.h"
#include "providers/cpu/settings.h"

namespace tenon::cpu {

// kMax and kMin give NaN if any element is NaN.
enum class Fold : uint8_t { kSum, kMagnitudes, kSquares, kProduct, kMax, kMin };

constexpr bool IsExtreme(Fold fold) { return fold == Fold::kMax || fold == Fold::kMin; }

// Sums and products are accumulated in double or in 64-bit integers.
template <Fold kFold, class T>
using TotalOf = std::conditional_t<
    IsExtreme(kFold), T,
    std::conditional_t<std::is_floating_point_v<T>, double,
                       std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>>;

template <class T>
constexpr T EmptyTotal(Fold fold) {
  if (IsExtreme(fold)) return fold == Fold::kMax ? kLowest<T> : kHighest<T>;
  return fold == Fold::kProduct ? T{1} : T{0};
}

// The total of no elements.
template <Fold kFold, class T>
// NOLINTNEXTLINE(google-readability-casting): the check takes a template argument for a cast.
inline constexpr TotalOf<kFold, T> kEmptyTotal = EmptyTotal<T>(kFold);

template <Fold kFold, class Total>
Total MergeTotals(Total a, Total b) {
  if constexpr (kFold == Fold::kMax) {
    return kLarger(a, b);
  } else if constexpr (kFold == Fold::kMin) {
    return kSmaller(a, b);
  } else {
    return kFold == Fold::kProduct ? a * b : a + b;
  }
}

// `rows` rows of `width` contiguous elements, which start `pitch` elements apart.
struct Slab {
  const void* data;
  int64_t rows;
  int64_t width;
  int64_t pitch;
};

// Both functions fold into the totals that they are given, so the caller starts those as
// kEmptyTotal. The order of the operations for one total depends only on the number of its terms.
struct Folder {
  void (*each_row)(const Slab& slab, void* totals);
  void (*each_column)(const Slab& slab, void* totals);
};

template <Fold kFold, class T>
Folder CompiledFolder(Isa isa);

// Folds that give the same bits share their code.
template <Fold kFold, class T>
Folder FolderOf(Isa isa) {
  if constexpr (std::is_same_v<T, bool>) {
    return FolderOf<kFold, uint8_t>(isa);
  } else if constexpr (std::is_unsigned_v<T> && kFold == Fold::kMagnitudes) {
    return FolderOf<Fold::kSum, T>(isa);
  } else if constexpr (std::is_same_v<T, uint64_t> && !IsExtreme(kFold)) {
    return FolderOf<kFold, int64_t>(isa);
  } else {
    return CompiledFolder<kFold, T>(isa);
  }
}

}  // namespace tenon::cpu
