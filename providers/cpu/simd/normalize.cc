#include "providers/cpu/simd/normalize.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/simd/normalize.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// Sums in blocks, which bounds the rounding error of long rows. Four sums hide an add's latency.
template <class Term>
HWY_INLINE float Average(const float* input, int64_t count, const Term& term) {
  constexpr int64_t kBlock = 4096;
  double total = 0;
  for (int64_t start = 0; start < count; start += kBlock) {
    const int64_t end = std::min(start + kBlock, count);
    Vector sums[4] = {Splat(0), Splat(0), Splat(0), Splat(0)};
    int64_t next = start;
    for (; next + 4 * kLanes <= end; next += 4 * kLanes) {
      TENON_UNROLL
      for (int v = 0; v < 4; ++v) {
        sums[v] = hn::Add(sums[v], term(Whole::Load(input + next + v * kLanes)));
      }
    }
    Vector sum = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
    ForEachVector(end - next, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
      sum = hn::Add(sum, lanes.Fill(term(lanes.Load(input + next + i)), Splat(0)));
    });
    total += hn::ReduceSum(Floats(), sum);
  }
  return static_cast<float>(total / static_cast<double>(count));
}

Moments<float> Measure(const float* input, int64_t count) {
  const float mean = Average(input, count, [](Vector x) TENON_INLINE_LAMBDA { return x; });
  return {mean, Average(input, count, [&](Vector x) TENON_INLINE_LAMBDA {
            const Vector centred = hn::Sub(x, Splat(mean));
            return hn::Mul(centred, centred);
          })};
}

void Normalize(const float* input, float* output, int64_t count, float mean, float factor,
               const float* scale, const float* bias) {
  ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    const Vector standard = hn::Mul(hn::Sub(lanes.Load(input + i), Splat(mean)), Splat(factor));
    lanes.Store(hn::MulAdd(standard, scale != nullptr ? lanes.Load(scale + i) : Splat(1),
                           bias != nullptr ? lanes.Load(bias + i) : Splat(0)),
                output + i);
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

Moments<float> MeasureRow(Isa isa, const float* input, int64_t count) {
  return TENON_DISPATCH(isa, Measure)(input, count);
}

void NormalizeRow(Isa isa, const float* input, float* output, int64_t count, float mean,
                  float factor, const float* scale, const float* bias) {
  TENON_DISPATCH(isa, Normalize)(input, output, count, mean, factor, scale, bias);
}

}  // namespace tenon::cpu
#endif
