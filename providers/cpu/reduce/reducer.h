// Applies a reduction along any set of axes. The code here knows no element type: a Reducer brings
// all that depends on the type or on the operator.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "providers/cpu/common/numbers.h"
#include "providers/cpu/reduce/folds.h"
#include "providers/cpu/reduce/line_tiles.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// Each function but the folder's works on `count` totals.
struct Reducer {
  static constexpr size_t kLargestTotal = 16;
  static constexpr int64_t kLongestShortRow = 128;

  size_t element_size;
  size_t total_size;
  Folder folder;
  void (*start)(void* totals, int64_t count);
  void (*merge)(void* totals, const void* others, int64_t count);
  // `terms` is the number of elements in each total.
  void (*finish)(const void* totals, int64_t count, int64_t terms, void* results);
  // Contiguous lines shorter than this are folded as the columns of a tile.
  int64_t short_row = kShortLine;
};

// Reduces `axes` of the node's first input into its first output, on all threads.
void Reduce(const KernelContext& context, const Reducer& reducer, AxisSet axes);

// Reduces contiguous rows on the calling thread, with the same bits as Reduce over the last axis.
void ReduceRows(const Reducer& reducer, const void* input, int64_t rows, int64_t length,
                void* output);

// What turns a total into a result.
enum class Ending : uint8_t { kNone, kMean, kRoot, kLogarithm };

template <Ending kEnding, class T, class Total>
void FinishTotals(const void* totals, int64_t count, int64_t terms, void* results) {
  const auto divisor = static_cast<Total>(std::is_integral_v<T> && terms == 0 ? 1 : terms);
  const auto* first = static_cast<const Total*>(totals);
  std::transform(first, first + count, static_cast<T*>(results), [=](Total total) {
    if constexpr (kEnding == Ending::kMean) return ConvertNumber<T>(total / divisor);
    if constexpr (kEnding == Ending::kRoot) return ConvertNumber<T>(std::sqrt(total));
    if constexpr (kEnding == Ending::kLogarithm) return ConvertNumber<T>(std::log(total));
    return static_cast<T>(total);
  });
}

template <Fold kFold, class T>
void StartTotals(void* totals, int64_t count) {
  std::fill_n(static_cast<TotalOf<kFold, T>*>(totals), count, kEmptyTotal<kFold, T>);
}

template <Fold kFold, class Total>
void MergeEachTotal(void* totals, const void* others, int64_t count) {
  auto* own = static_cast<Total*>(totals);
  std::transform(own, own + count, static_cast<const Total*>(others), own,
                 MergeTotals<kFold, Total>);
}

template <Fold kFold, Ending kEnding, class T>
Reducer ReducerOf(Isa isa) {
  using Total = TotalOf<kFold, T>;
  // All kinds of sums start and merge alike.
  constexpr Fold kAlike = IsExtreme(kFold) || kFold == Fold::kProduct ? kFold : Fold::kSum;
  return {sizeof(T),
          sizeof(Total),
          FolderOf<kFold, T>(isa),
          StartTotals<kAlike, Total>,
          MergeEachTotal<kAlike, Total>,
          FinishTotals<kEnding, T, Total>};
}

// Calls `X(operator, fold, ending)` for each Reduce operator but ReduceLogSumExp.
#define TENON_REDUCTIONS(X)         \
  X(ReduceL1, kMagnitudes, kNone)   \
  X(ReduceL2, kSquares, kRoot)      \
  X(ReduceLogSum, kSum, kLogarithm) \
  X(ReduceMax, kMax, kNone)         \
  X(ReduceMean, kSum, kMean)        \
  X(ReduceMin, kMin, kNone)         \
  X(ReduceProd, kProduct, kNone)    \
  X(ReduceSum, kSum, kNone)         \
  X(ReduceSumSquare, kSquares, kNone)

}  // namespace tenon::cpu
