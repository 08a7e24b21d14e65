#include "providers/cpu/classical/similarities.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/classical/similarities_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using Doubles = hn::CappedTag<double, kSampleLanes>;
constexpr int64_t kDoubleLanes = hn::MaxLanes(Doubles());

// Compares kGroups registers of samples with kVectors vectors.
template <Measure kMeasure, int kVectors, int kGroups>
HWY_INLINE void CompareTile(const Comparison& all, int64_t vector, int64_t sample) {
  hn::Vec<Doubles> sums[kVectors * kGroups];
  TENON_UNROLL
  for (auto& sum : sums) sum = hn::Zero(Doubles());
  const int64_t width = all.width;
  for (int64_t i = 0; i < width; ++i) {
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const auto y = hn::Set(Doubles(), all.vectors[(vector + v) * width + i]);
      TENON_UNROLL
      for (int g = 0; g < kGroups; ++g) {
        const auto x =
            hn::LoadU(Doubles(), all.samples + i * all.pitch + sample + g * kDoubleLanes);
        auto& sum = sums[v * kGroups + g];
        sum = kMeasure == Measure::kDotProduct ? hn::MulAdd(x, y, sum)
                                               : hn::MulAdd(hn::Sub(x, y), hn::Sub(x, y), sum);
      }
    }
  }
  TENON_UNROLL
  for (int i = 0; i < kVectors * kGroups; ++i) {
    hn::StoreU(
        sums[i], Doubles(),
        all.results + (vector + i / kGroups) * all.pitch + sample + i % kGroups * kDoubleLanes);
  }
}

// Returns the first sample that is left.
template <Measure kMeasure, int kVectors, int kGroups>
int64_t CompareGroups(const Comparison& given, int64_t sample) {
  const Comparison all = given;
  for (; sample + kGroups * kDoubleLanes <= all.pitch; sample += kGroups * kDoubleLanes) {
    int64_t vector = 0;
    for (; vector + kVectors <= all.count; vector += kVectors) {
      CompareTile<kMeasure, kVectors, kGroups>(all, vector, sample);
    }
    for (; vector < all.count; ++vector) CompareTile<kMeasure, 1, kGroups>(all, vector, sample);
  }
  return sample;
}

// Eight independent sums hide the latency of a multiply-add.
template <Measure kMeasure>
void CompareBy(const Comparison& all) {
  CompareGroups<kMeasure, 8, 1>(all, CompareGroups<kMeasure, kRegisters / 8, 4>(all, 0));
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
