#include "providers/cpu/matmul/row_products.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/matmul/row_products_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr int kSums = 4;  // Independent sums hide the latency of an FMA.

void Dot(const float* row, const float* matrix, int64_t stride, int64_t count, int64_t size,
         float* output) {
  for (int64_t first = 0; first < count; first += kSums) {
    Vector sums[kSums] = {Splat(0), Splat(0), Splat(0), Splat(0)};
    ForEachVector(size, [&](int64_t k, auto lanes) TENON_INLINE_LAMBDA {
      const Vector x = lanes.Load(row + k);
      TENON_UNROLL
      for (int i = 0; i < kSums; ++i) {
        sums[i] = hn::MulAdd(x, lanes.Load(matrix + std::min(first + i, count - 1) * stride + k),
                             sums[i]);
      }
    });
    TENON_UNROLL
    for (int i = 0; i < kSums; ++i) {
      output[std::min(first + i, count - 1)] = hn::ReduceSum(Floats(), sums[i]);
    }
  }
}

void Sum(const float* weights, const float* matrix, int64_t stride, int64_t count, int64_t size,
         float* output) {
  ForEachVector(size, [&](int64_t k, auto lanes) TENON_INLINE_LAMBDA {
    Vector sums[kSums] = {Splat(0), Splat(0), Splat(0), Splat(0)};
    const auto add = [&](int64_t i, Vector& sum) TENON_INLINE_LAMBDA {
      sum = hn::MulAdd(Splat(weights[i]), lanes.Load(matrix + i * stride + k), sum);
    };
    int64_t next = 0;
    for (; next + kSums <= count; next += kSums) {
      TENON_UNROLL
      for (int i = 0; i < kSums; ++i) add(next + i, sums[i]);
    }
    for (; next < count; ++next) add(next, sums[0]);
    lanes.Store(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])), output + k);
  });
}

float Squares(const float* matrix, int64_t stride, int64_t count, int64_t size) {
  Vector total = Splat(0);
  for (int64_t i = 0; i < count; ++i) {
    Vector sum = Splat(0);
    ForEachVector(size, [&](int64_t k, auto lanes) TENON_INLINE_LAMBDA {
      const Vector x = lanes.Load(matrix + i * stride + k);
      sum = hn::MulAdd(x, x, sum);
    });
    total = hn::Add(total, sum);
  }
  return hn::ReduceSum(Floats(), total);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void DotRows(Isa isa, const float* row, const float* matrix, int64_t stride, int64_t count,
             int64_t size, float* output) {
  TENON_DISPATCH(isa, Dot)(row, matrix, stride, count, size, output);
}

void SumRows(Isa isa, const float* weights, const float* matrix, int64_t stride, int64_t count,
             int64_t size, float* output) {
  TENON_DISPATCH(isa, Sum)(weights, matrix, stride, count, size, output);
}

float SumSquares(Isa isa, const float* matrix, int64_t stride, int64_t count, int64_t size) {
  return TENON_DISPATCH(isa, Squares)(matrix, stride, count, size);
}

}  // namespace tenon::cpu
#endif
