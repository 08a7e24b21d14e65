#include "providers/cpu/classical/similarities.h"

#include <cstring>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/classical/similarities_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using Doubles = hn::ScalableTag<double>;
constexpr int64_t kDoubleLanes = hn::MaxLanes(Doubles());

// Adds neighbouring lanes of kCount sums from kFirst on, as SumEach does. If kCount is the number
// of lanes, each lane of the result is the total of one sum.
template <int kFirst, int kCount, int kSums>
HWY_INLINE hn::Vec<Doubles> TotalsOf(const hn::Vec<Doubles> (&sums)[kSums]) {
  if constexpr (kCount == 1) {
    return sums[kFirst];
  } else {
    const auto low = TotalsOf<kFirst, kCount / 2>(sums);
    const auto high =
        TotalsOf<kFirst + kCount / 2 < kSums ? kFirst + kCount / 2 : kFirst, kCount / 2>(sums);
    return hn::Add(hn::ConcatEven(Doubles(), high, low), hn::ConcatOdd(Doubles(), high, low));
  }
}

template <int kFirst = 0, int kSums>
HWY_INLINE void StoreTotals(const hn::Vec<Doubles> (&sums)[kSums], double* totals) {
  hn::StoreU(TotalsOf<kFirst, kDoubleLanes>(sums), Doubles(), totals + kFirst);
  if constexpr (kFirst + kDoubleLanes < kSums) StoreTotals<kFirst + kDoubleLanes>(sums, totals);
}

template <bool kIsWhole, class T>
HWY_INLINE hn::Vec<Doubles> LoadWide(const T* source, int64_t count) {
  const hn::Rebind<T, Doubles> tag;
  const auto lanes = kIsWhole ? hn::LoadU(tag, source) : hn::LoadN(tag, source, count);
  if constexpr (std::is_same_v<T, double>) {
    return lanes;
  } else {
    return hn::PromoteTo(Doubles(), lanes);
  }
}

template <Measure kMeasure, int kSamples, int kVectors, class T>
HWY_INLINE void CompareTile(const Comparison<T>& all, int64_t sample, int64_t vector) {
  const T* samples = all.samples.data + sample * all.samples.pitch;
  const double* vectors = all.vectors.data + vector * all.vectors.pitch;
  hn::Vec<Doubles> sums[kSamples * kVectors];
  TENON_UNROLL
  for (int j = 0; j < kSamples * kVectors; ++j) sums[j] = hn::Zero(Doubles());
  const auto add = [&](int64_t i, auto is_whole) TENON_INLINE_LAMBDA {
    hn::Vec<Doubles> ys[kVectors];
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      ys[v] =
          LoadWide<decltype(is_whole)::value>(vectors + v * all.vectors.pitch + i, all.width - i);
    }
    TENON_UNROLL
    for (int s = 0; s < kSamples; ++s) {
      const auto x =
          LoadWide<decltype(is_whole)::value>(samples + s * all.samples.pitch + i, all.width - i);
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        auto& sum = sums[s * kVectors + v];
        const auto difference = hn::Sub(x, ys[v]);
        sum = kMeasure == Measure::kDotProduct ? hn::MulAdd(x, ys[v], sum)
                                               : hn::MulAdd(difference, difference, sum);
      }
    }
  };
  int64_t done = 0;
  for (; done + kDoubleLanes <= all.width; done += kDoubleLanes) add(done, std::true_type());
  if (done < all.width) add(done, std::false_type());

  double totals[int64_t{kSamples} * kVectors + kDoubleLanes];
  StoreTotals(sums, totals);
  TENON_UNROLL
  for (int s = 0; s < kSamples; ++s) {
    std::memcpy(all.results + (sample + s) * all.results_pitch + vector, totals + s * kVectors,
                kVectors * sizeof(double));
  }
}

// Takes kSamples samples at a time from `sample` on, and returns the first one that is left.
template <Measure kMeasure, int kSamples, int kVectors, class T>
int64_t CompareGroups(const Comparison<T>& given, int64_t sample) {
  const Comparison<T> all = given;
  for (; sample + kSamples <= all.samples.count; sample += kSamples) {
    int64_t vector = 0;
    for (; vector + kVectors <= all.vectors.count; vector += kVectors) {
      CompareTile<kMeasure, kSamples, kVectors>(all, sample, vector);
    }
    if (kVectors > 2 && vector + 2 <= all.vectors.count) {
      CompareTile<kMeasure, kSamples, 2>(all, sample, vector);
      vector += 2;
    }
    for (; vector < all.vectors.count; ++vector) {
      CompareTile<kMeasure, kSamples, 1>(all, sample, vector);
    }
  }
  return sample;
}

// Half of the registers hold sums, which is enough to hide the latency of a multiply-add.
template <Measure kMeasure, class T>
void CompareBy(const Comparison<T>& all) {
  CompareGroups<kMeasure, 1, 4>(all, CompareGroups<kMeasure, 4, kRegisters / 8>(all, 0));
}

void CompareDoubles(const Comparison<double>& all) {
  if (all.measure == Measure::kDotProduct) return CompareBy<Measure::kDotProduct>(all);
  CompareBy<Measure::kSquaredDistance>(all);
}

void MultiplyFloats(const Comparison<float>& all) { CompareBy<Measure::kDotProduct>(all); }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void Compare(Isa isa, const Comparison<double>& comparison) {
  TENON_DISPATCH(isa, CompareDoubles)(comparison);
}

void CompareFloats(Isa isa, const Comparison<float>& comparison) {
  TENON_DISPATCH(isa, MultiplyFloats)(comparison);
}

}  // namespace tenon::cpu
#endif
