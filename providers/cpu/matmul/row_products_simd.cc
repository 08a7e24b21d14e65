#include "providers/cpu/matmul/row_products.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/matmul/row_products_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "hwy/cache_control.h"
#include "providers/cpu/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// The matrix comes from main memory, so the row this far ahead is prefetched.
constexpr int64_t kRowsAhead = 32;

float DotOne(const float* a, const float* b, int64_t size) {
  Vector sum = Splat(0);
  ForEachVector(size, [&](int64_t k, auto lanes) TENON_INLINE_LAMBDA {
    sum = hn::MulAdd(lanes.Load(a + k), lanes.Load(b + k), sum);
  });
  return hn::ReduceSum(Floats(), sum);
}

// Takes as many rows of the matrix at a time as a vector has lanes. They stay in the level-1 cache
// for all the vectors.
void Dot(const StridedRows& vectors, const StridedRows& matrix, float* output,
         int64_t output_stride) {
  const int64_t stride = matrix.stride;
  ForEachVector(matrix.count, [&](int64_t first, auto rows) TENON_INLINE_LAMBDA {
    const int64_t count = std::is_same_v<decltype(rows), Whole> ? kLanes : matrix.count - first;
    for (int64_t v = 0; v < vectors.count; ++v) {
      const int64_t ahead = v == 0 ? kRowsAhead * stride : 0;
      Vector sums[kLanes];
      TENON_UNROLL
      for (Vector& sum : sums) sum = Splat(0);
      ForEachVector(matrix.size, [&](int64_t k, auto lanes) TENON_INLINE_LAMBDA {
        const Vector x = lanes.Load(vectors.data + v * vectors.stride + k);
        const float* row = matrix.data + first * stride + k;
        TENON_UNROLL
        for (int i = 0; i < kLanes; ++i, row += stride) {
          if (i >= count) break;
          if (ahead != 0) hwy::Prefetch(row + ahead);
          sums[i] = hn::MulAdd(x, lanes.Load(row), sums[i]);
        }
      });
      rows.Store(SumEach(sums), output + v * output_stride + first);
    }
  });
}

// Computes kColumns vectors of columns of kRows rows of the output.
template <int kRows, int kColumns, class Lanes>
HWY_INLINE void SumTile(const float* weights, int64_t weights_stride, const StridedRows& matrix,
                        int64_t column, Lanes lanes, float* output) {
  Vector sums[kRows][kColumns];
  TENON_UNROLL
  for (int i = 0; i < kRows * kColumns; ++i) sums[i / kColumns][i % kColumns] = Splat(0);
  const float* row = matrix.data + column;
  for (int64_t k = 0; k < matrix.count; ++k, row += matrix.stride) {
    TENON_UNROLL
    for (int j = 0; j < kColumns; ++j) {
      hwy::Prefetch(row + kRowsAhead * matrix.stride + j * kLanes);
      const Vector x = lanes.Load(row + j * kLanes);
      TENON_UNROLL
      for (int i = 0; i < kRows; ++i) {
        sums[i][j] = hn::MulAdd(Splat(weights[i * weights_stride + k]), x, sums[i][j]);
      }
    }
  }
  TENON_UNROLL
  for (int i = 0; i < kRows * kColumns; ++i) {
    lanes.Store(sums[i / kColumns][i % kColumns],
                output + i / kColumns * matrix.size + column + i % kColumns * kLanes);
  }
}

template <int kRows>
void SumSome(const float* weights, int64_t weights_stride, const StridedRows& matrix,
             float* output) {
  constexpr int kColumns = kRegisters >= 32 || kRows <= 2 ? 4 : 2;
  int64_t column = 0;
  for (; column + kColumns * kLanes <= matrix.size; column += kColumns * kLanes) {
    SumTile<kRows, kColumns>(weights, weights_stride, matrix, column, Whole(), output);
  }
  for (; column < matrix.size; column += kLanes) {
    const Partial lanes = {static_cast<size_t>(std::min(kLanes, matrix.size - column))};
    SumTile<kRows, 1>(weights, weights_stride, matrix, column, lanes, output);
  }
}

void Sum(const StridedRows& weights, const StridedRows& matrix, float* output) {
  constexpr std::array kFunctions = {SumSome<1>, SumSome<2>, SumSome<3>, SumSome<4>};
  for (int64_t first = 0; first < weights.count; first += 4) {
    kFunctions[std::min<int64_t>(weights.count - first, 4) - 1](
        weights.data + first * weights.stride, weights.stride, matrix,
        output + first * matrix.size);
  }
}

float Squares(const StridedRows& matrix) {
  Vector total = Splat(0);
  for (int64_t i = 0; i < matrix.count; ++i) {
    Vector sum = Splat(0);
    ForEachVector(matrix.size, [&](int64_t k, auto lanes) TENON_INLINE_LAMBDA {
      const Vector x = lanes.Load(matrix.data + i * matrix.stride + k);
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

float DotProduct(Isa isa, const float* a, const float* b, int64_t size) {
  return TENON_DISPATCH(isa, DotOne)(a, b, size);
}

void DotRows(Isa isa, const StridedRows& vectors, const StridedRows& matrix, float* output,
             int64_t output_stride) {
  TENON_DISPATCH(isa, Dot)(vectors, matrix, output, output_stride);
}

void SumRows(Isa isa, const StridedRows& weights, const StridedRows& matrix, float* output) {
  TENON_DISPATCH(isa, Sum)(weights, matrix, output);
}

float SumSquares(Isa isa, const StridedRows& matrix) {
  return TENON_DISPATCH(isa, Squares)(matrix);
}

}  // namespace tenon::cpu
#endif
