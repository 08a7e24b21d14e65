// ReduceLogSumExp, which computes in double and takes one exponential for each element.

#include <algorithm>

#include "providers/cpu/common/vectorized.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/reduce/exponential_sum.h"
#include "providers/cpu/reduce/reducer.h"

namespace tenon::cpu {
namespace {

// Each step waits for the last one's exponential, so a loop needs many sums to be busy.
constexpr int64_t kSumsAtOnce = 64;

// Separate arrays need no shuffles.
struct ExponentialSums {
  ExponentialSum operator[](int64_t i) const { return {largest[i], rest[i]}; }
  void Set(int64_t i, ExponentialSum sum) {
    largest[i] = sum.largest;
    rest[i] = sum.rest;
  }

  double largest[kSumsAtOnce];
  double rest[kSumsAtOnce];
};

// Adds to the first `count` sums those that `largest` and `rest` describe.
void AddSums(ExponentialSums* sums, const double* largest, const double* rest, int64_t count) {
  TENON_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) {
    ExponentialSum sum = (*sums)[i];
    sum.Add({largest[i], rest[i]});
    sums->Set(i, sum);
  }
}

template <class T>
[[gnu::noinline]] void AddTerms(Isa isa, ExponentialSums& sums, const T* terms, int64_t count) {
  static constexpr double kZeros[kSumsAtOnce] = {};
  double wide[kSumsAtOnce];
  std::copy_n(terms, count, wide);
  Vectorized<AddSums>(isa)(&sums, wide, kZeros, count);
}

template <class T>
[[gnu::noinline]] void SumEachColumn(Isa isa, const Slab& slab, void* erased_totals) {
  auto* totals = static_cast<ExponentialSum*>(erased_totals);
  for (int64_t first = 0; first < slab.width; first += kSumsAtOnce) {
    const int64_t count = std::min(kSumsAtOnce, slab.width - first);
    ExponentialSums sums;
    for (int64_t i = 0; i < count; ++i) sums.Set(i, totals[first + i]);
    for (int64_t row = 0; row < slab.rows; ++row) {
      AddTerms(isa, sums, static_cast<const T*>(slab.data) + row * slab.pitch + first, count);
    }
    for (int64_t i = 0; i < count; ++i) totals[first + i] = sums[i];
  }
}

template <class T>
[[gnu::noinline]] void SumEachRow(Isa isa, const Slab& slab, void* totals) {
  for (int64_t row = 0; row < slab.rows; ++row) {
    const T* terms = static_cast<const T*>(slab.data) + row * slab.pitch;
    ExponentialSums sums;
    for (int64_t i = 0; i < kSumsAtOnce; ++i) sums.Set(i, {});
    for (int64_t i = 0; i < slab.width; i += kSumsAtOnce) {
      AddTerms(isa, sums, terms + i, std::min(kSumsAtOnce, slab.width - i));
    }
    for (int64_t half = kSumsAtOnce / 2; half > 0; half /= 2) {
      Vectorized<AddSums>(isa)(&sums, sums.largest + half, sums.rest + half, half);
    }
    static_cast<ExponentialSum*>(totals)[row].Add(sums[0]);
  }
}

template <Isa kIsa, class T>
constexpr Folder kExponentialFolder = {
    // NOLINTBEGIN(google-readability-casting): the check takes a template argument for a cast.
    [](const Slab& slab, void* totals) { SumEachRow<T>(kIsa, slab, totals); },
    [](const Slab& slab, void* totals) { SumEachColumn<T>(kIsa, slab, totals); }};
// NOLINTEND(google-readability-casting)

template <class T>
Reducer LogSumExpReducer(Isa isa) {
  const auto start = [](void* totals, int64_t count) {
    std::fill_n(static_cast<ExponentialSum*>(totals), count, ExponentialSum());
  };
  const auto merge = [](void* totals, const void* others, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      static_cast<ExponentialSum*>(totals)[i].Add(static_cast<const ExponentialSum*>(others)[i]);
    }
  };
  const auto finish = [](const void* totals, int64_t count, int64_t, void* results) {
    for (int64_t i = 0; i < count; ++i) {
      static_cast<T*>(results)[i] =
          ConvertNumber<T>(static_cast<const ExponentialSum*>(totals)[i].Logarithm());
    }
  };
  const Folder folder = isa == Isa::kAvx512 ? kExponentialFolder<Isa::kAvx512, T>
                        : isa == Isa::kAvx2 ? kExponentialFolder<Isa::kAvx2, T>
                                            : kExponentialFolder<Isa::kBaseline, T>;
  return {sizeof(T), sizeof(ExponentialSum),   folder, start, merge,
          finish,    Reducer::kLongestShortRow};
}

}  // namespace

Kernel MakeReduceLogSumExp(PrepareContext& context) {
  Reducer reducer;
  Dispatch<kOnnxReduceLogSumExpTypes>(
      context.input(0).type(), [&]<class T> { reducer = LogSumExpReducer<T>(IsaOf(context)); });
  return {[=](KernelContext& run) { Reduce(run, reducer, ReducedAxes(run)); }};
}

}  // namespace tenon::cpu
