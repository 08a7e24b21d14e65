#include "providers/cpu/simd/softmax.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/simd/softmax.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// Stores scale * input + mask, and returns its largest element.
HWY_INLINE Vector StoreLogits(const float* input, float* output, int64_t count, float scale,
                              const float* mask) {
  const Vector lowest = Splat(-INFINITY);
  Vector largest = lowest;
  ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    const Vector shift = mask != nullptr ? lanes.Load(mask + i) : Splat(0);
    const Vector logit = hn::MulAdd(lanes.Load(input + i), Splat(scale), shift);
    lanes.Store(logit, output + i);
    largest = hn::Max(largest, lanes.Fill(logit, lowest));
  });
  return hn::MaxOfLanes(Floats(), largest);
}

void Softmax(const float* input, float* output, int64_t count, float scale, const float* mask) {
  const Vector largest = StoreLogits(input, output, count, scale, mask);
  Vector sum = Splat(0);
  ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    const Vector weight = ExpNotAboveOne(hn::Sub(lanes.Load(output + i), largest));
    lanes.Store(weight, output + i);
    sum = hn::Add(sum, lanes.Fill(weight, Splat(0)));
  });
  const Vector inverse = Splat(1 / hn::ReduceSum(Floats(), sum));
  ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    lanes.Store(hn::Mul(lanes.Load(output + i), inverse), output + i);
  });
}

void LogSoftmax(const float* input, float* output, int64_t count) {
  const Vector largest = StoreLogits(input, output, count, 1, nullptr);
  Vector sum = Splat(0);
  ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    sum = hn::Add(sum,
                  lanes.Fill(ExpNotAboveOne(hn::Sub(lanes.Load(output + i), largest)), Splat(0)));
  });
  const Vector logarithm = Splat(std::log(hn::ReduceSum(Floats(), sum)));
  ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
    lanes.Store(hn::Sub(hn::Sub(lanes.Load(output + i), largest), logarithm), output + i);
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void SoftmaxRow(Isa isa, const float* input, float* output, int64_t count, float scale,
                const float* mask) {
  TENON_DISPATCH(isa, Softmax)(input, output, count, scale, mask);
}

void LogSoftmaxRow(Isa isa, const float* input, float* output, int64_t count) {
  TENON_DISPATCH(isa, LogSoftmax)(input, output, count);
}

}  // namespace tenon::cpu
#endif
