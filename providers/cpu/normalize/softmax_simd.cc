#include "providers/cpu/normalize/softmax.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/normalize/softmax_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/transcendental-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector Largest(const float* input, int64_t count) {
  const Vector lowest = Splat(-INFINITY);
  Vector largest = lowest;
  int64_t next = 0;
  for (; next + 2 * kLanes <= count; next += 2 * kLanes) {
    largest =
        hn::Max(largest, hn::Max(Whole::Load(input + next), Whole::Load(input + next + kLanes)));
  }
  ForEachVector(count - next, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    largest = hn::Max(largest, lanes.Fill(lanes.Load(input + next + i), lowest));
  });
  return hn::MaxOfLanes(Floats(), largest);
}

// The sum of `term(index, lanes)` over a row. Blocks bound the rounding error of a long one.
template <class Term>
HWY_INLINE float SumOf(int64_t count, const Term& term) {
  constexpr int64_t kBlock = 256 * kLanes;
  double total = 0;
  for (int64_t start = 0; start < count; start += kBlock) {
    Vector sum = Splat(0);
    ForEachVector(std::min(kBlock, count - start), [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
      sum = hn::Add(sum, lanes.Fill(term(start + i, lanes), Splat(0)));
    });
    total += hn::ReduceSum(Floats(), sum);
  }
  return static_cast<float>(total);
}

// Stores 2^kScale * exp(scale * (input - its largest element)) for a positive scale, and returns
// the sum.
template <int kScale>
HWY_INLINE float StoreWeights(const float* input, float* output, int64_t count, float scale) {
  const Vector largest = Largest(input, count);
  const Vector factor = Splat(scale * std::numbers::log2e_v<float>);
  return SumOf(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    const Vector weight =
        Exp2NotAboveOne<kScale>(hn::Mul(hn::Sub(lanes.Load(input + i), largest), factor));
    lanes.Store(weight, output + i);
    return weight;
  });
}

float Weights(float* row, int64_t count, float scale, const float* mask) {
  if (mask != nullptr || scale <= 0) {
    ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
      const Vector shift = mask != nullptr ? lanes.Load(mask + i) : Splat(0);
      lanes.Store(hn::MulAdd(lanes.Load(row + i), Splat(scale), shift), row + i);
    });
    scale = 1;
  }
  return StoreWeights<0>(row, row, count, scale);
}

void Softmax(const float* input, float* output, int64_t count) {
  const Vector inverse = Splat(1 / StoreWeights<kLift>(input, output, count, 1));
  ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    lanes.Store(hn::Mul(lanes.Load(output + i), inverse), output + i);
  });
}

// The 1 that the largest element adds stays out of the sum, where it would round a small rest away.
void LogSoftmax(const float* input, float* output, int64_t count) {
  const Vector largest = Largest(input, count);
  Vector ties = Splat(0);
  const float rest = SumOf(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    const Vector shifted = lanes.Fill(hn::Sub(lanes.Load(input + i), largest), Splat(-1));
    const auto is_largest = hn::Eq(shifted, Splat(0));
    ties = hn::Add(ties, hn::IfThenElseZero(is_largest, Splat(1)));
    return hn::IfThenZeroElse(is_largest, ExpNotAboveOne(shifted));
  });
  const Vector logarithm = Splat(std::log1p(rest + (hn::ReduceSum(Floats(), ties) - 1)));
  ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    lanes.Store(hn::Sub(hn::Sub(lanes.Load(input + i), largest), logarithm), output + i);
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void SoftmaxRow(Isa isa, const float* input, float* output, int64_t count) {
  TENON_DISPATCH(isa, Softmax)(input, output, count);
}

float Exponentiate(Isa isa, float* row, int64_t count, float scale, const float* mask) {
  return TENON_DISPATCH(isa, Weights)(row, count, scale, mask);
}

void LogSoftmaxRow(Isa isa, const float* input, float* output, int64_t count) {
  TENON_DISPATCH(isa, LogSoftmax)(input, output, count);
}

}  // namespace tenon::cpu
#endif
