#include "providers/cpu/classical/similarities.h"

#include <cstring>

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

template <Measure kMeasure, int kSamples, int kVectors>
HWY_INLINE void CompareTile(const Comparison& all, int64_t sample, int64_t vector) {
  const double* samples = all.samples.data + sample * all.samples.pitch;
  const double* vectors = all.vectors.data + vector * all.vectors.pitch;
  hn::Vec<Doubles> sums[kSamples * kVectors];
  TENON_UNROLL
  for (auto& sum : sums) sum = hn::Zero(Doubles());
  const auto add = [&](auto load) TENON_INLINE_LAMBDA {
    hn::Vec<Doubles> ys[kVectors];
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) ys[v] = load(vectors + v * all.vectors.pitch);
    TENON_UNROLL
    for (int s = 0; s < kSamples; ++s) {
      const auto x = load(samples + s * all.samples.pitch);
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        auto& sum = sums[s * kVectors + v];
        const auto difference = hn::Sub(x, ys[v]);
        sum = kMeasure == Measure::kDotProduct ? hn::MulAdd(x, ys[v], sum)
                                               : hn::MulAdd(difference, difference, sum);
      }
    }
  };
  int64_t i = 0;
  for (; i + kDoubleLanes <= all.width; i += kDoubleLanes) {
    add([&](const double* row) TENON_INLINE_LAMBDA { return hn::LoadU(Doubles(), row + i); });
  }
  if (i < all.width) {
    add([&](const double* row)
            TENON_INLINE_LAMBDA { return hn::LoadN(Doubles(), row + i, all.width - i); });
  }

  // Each round adds neighbouring lanes and halves the number of vectors, as SumEach does.
  constexpr int kSums = kSamples * kVectors;
  TENON_UNROLL
  for (int done = 1; done < kDoubleLanes; done *= 2) {
    TENON_UNROLL
    for (int j = 0; j < kSums; j += 2 * done) {
      const auto high = sums[j + done < kSums ? j + done : j];
      sums[j] = hn::Add(hn::ConcatEven(Doubles(), high, sums[j]),
                        hn::ConcatOdd(Doubles(), high, sums[j]));
    }
  }
  double totals[kSums + kDoubleLanes];
  TENON_UNROLL
  for (int j = 0; j < kSums; j += kDoubleLanes) hn::StoreU(sums[j], Doubles(), totals + j);
  TENON_UNROLL
  for (int s = 0; s < kSamples; ++s) {
    std::memcpy(all.results + (sample + s) * all.results_pitch + vector, totals + s * kVectors,
                kVectors * sizeof(double));
  }
}

// Takes kSamples samples at a time from `sample` on, and returns the first one that is left.
template <Measure kMeasure, int kSamples, int kVectors>
int64_t CompareGroups(const Comparison& given, int64_t sample) {
  const Comparison all = given;
  for (; sample + kSamples <= all.samples.count; sample += kSamples) {
    int64_t vector = 0;
    for (; vector + kVectors <= all.vectors.count; vector += kVectors) {
      CompareTile<kMeasure, kSamples, kVectors>(all, sample, vector);
    }
    for (; vector < all.vectors.count; ++vector)
      CompareTile<kMeasure, kSamples, 1>(all, sample, vector);
  }
  return sample;
}

// Half of the registers hold sums, which is enough to hide the latency of a multiply-add.
template <Measure kMeasure>
void CompareBy(const Comparison& all) {
  CompareGroups<kMeasure, 1, 4>(all, CompareGroups<kMeasure, 4, kRegisters / 8>(all, 0));
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void Compare(Isa isa, const Comparison& comparison) {
  if (comparison.measure == Measure::kDotProduct) {
    return TENON_DISPATCH(isa, CompareBy<Measure::kDotProduct>)(comparison);
  }
  TENON_DISPATCH(isa, CompareBy<Measure::kSquaredDistance>)(comparison);
}

}  // namespace tenon::cpu
#endif
