#include "providers/cpu/normalize/normalize_rows.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/normalize/normalize_rows_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

struct Averages {
  double difference = 0;
  double square = 0;
};

// Of the differences from `guess`, and if asked of their squares. Summing in blocks bounds the
// rounding error of long rows, and four sums hide an add's latency.
template <bool kSquares>
HWY_INLINE Averages Average(const float* input, int64_t count, float guess) {
  constexpr int64_t kBlock = 4096;
  Averages totals;
  for (int64_t start = 0; start < count; start += kBlock) {
    const int64_t end = std::min(start + kBlock, count);
    Vector sums[4] = {Splat(0), Splat(0), Splat(0), Splat(0)};
    Vector squares[4] = {Splat(0), Splat(0), Splat(0), Splat(0)};
    const auto add = [&](int v, int64_t i, auto lanes) TENON_INLINE_LAMBDA {
      const Vector difference = lanes.Fill(hn::Sub(lanes.Load(input + i), Splat(guess)), Splat(0));
      sums[v] = hn::Add(sums[v], difference);
      if (kSquares) squares[v] = hn::MulAdd(difference, difference, squares[v]);
    };
    const auto total = [](const Vector(&parts)[4]) TENON_INLINE_LAMBDA {
      return hn::ReduceSum(Floats(),
                           hn::Add(hn::Add(parts[0], parts[1]), hn::Add(parts[2], parts[3])));
    };
    int64_t next = start;
    for (; next + 4 * kLanes <= end; next += 4 * kLanes) {
      TENON_UNROLL
      for (int v = 0; v < 4; ++v) add(v, next + v * kLanes, Whole());
    }
    ForEachVector(end - next,
                  [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA { add(0, next + i, lanes); });
    totals.difference += total(sums);
    if (kSquares) totals.square += total(squares);
  }
  const auto size = static_cast<double>(count);
  return {totals.difference / size, totals.square / size};
}

Moments Measure(const float* input, int64_t count, Centre centre) {
  const float guess =
      centre == Centre::kMean ? static_cast<float>(Average<false>(input, count, 0).difference) : 0;
  const Averages averages = Average<true>(input, count, guess);
  return CorrectGuess(centre, guess, averages.difference, averages.square);
}

void Normalize(const float* input, float* output, int64_t count, double mean, double factor,
               const float* scale, const float* bias) {
  const auto nearest = static_cast<float>(mean);
  const Vector rest = Splat(static_cast<float>(mean - nearest));
  const Vector multiplier = Splat(static_cast<float>(factor));
  ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    const Vector standard =
        hn::Mul(hn::Sub(hn::Sub(lanes.Load(input + i), Splat(nearest)), rest), multiplier);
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

Moments MeasureRow(Isa isa, const float* input, int64_t count, Centre centre) {
  const Moments moments = TENON_DISPATCH(isa, Measure)(input, count, centre);
  // A float may have overflowed on the way.
  return std::isfinite(moments.variance) ? moments : MeasureInDoubles(input, count, centre);
}

void NormalizeRow(Isa isa, const float* input, float* output, int64_t count, double mean,
                  double factor, const float* scale, const float* bias) {
  TENON_DISPATCH(isa, Normalize)(input, output, count, mean, factor, scale, bias);
}

}  // namespace tenon::cpu
#endif
