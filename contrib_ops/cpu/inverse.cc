// com.microsoft.Inverse, by Gaussian elimination with partial pivoting in float64. The result for a
// singular matrix has infinities or NaNs.

#include <algorithm>
#include <cmath>
#include <span>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// Each row has `size` elements of the matrix, and then `size` elements of the identity. Elimination
// turns that second half into the inverse.
void Solve(double* rows, int64_t size) {
  const auto row = [&](int64_t index) { return std::span(rows + index * 2 * size, 2 * size); };
  const auto subtract = [&](int64_t target, int64_t source, double factor, int64_t first) {
    for (int64_t j = first; j < 2 * size; ++j) row(target)[j] -= factor * row(source)[j];
  };
  for (int64_t k = 0; k < size; ++k) {
    int64_t largest = k;
    for (int64_t i = k + 1; i < size; ++i) {
      if (std::abs(row(i)[k]) > std::abs(row(largest)[k])) largest = i;
    }
    if (largest != k) std::ranges::swap_ranges(row(k), row(largest));
    const double pivot = row(k)[k];
    for (int64_t i = k + 1; i < size && pivot != 0; ++i) subtract(i, k, row(i)[k] / pivot, k + 1);
  }
  for (int64_t k = size; k-- > 0;) {
    const double pivot = row(k)[k];
    for (double& element : row(k).last(size)) element /= pivot;
    for (int64_t i = 0; i < k; ++i) subtract(i, k, row(i)[k], size);
  }
}

template <class T>
void Invert(const KernelContext& context) {
  const int64_t size = context.input(0).shape().back();
  const int64_t area = size * size;
  if (context.input(0).count() == 0) return;
  auto* buffer = context.Scratch<double>(2 * context.input(0).count());
  ParallelItems(context, context.input(0).count() / area, area * size, [&](int64_t matrix) {
    double* rows = buffer + 2 * matrix * area;
    for (int64_t i = 0; i < size; ++i) {
      const T* given = &context.Input<T>(0)[matrix * area + i * size];
      double* identity = std::copy_n(given, size, rows + 2 * i * size);
      std::fill_n(identity, size, 0.0);
      identity[i] = 1;
    }
    Solve(rows, size);
    for (int64_t i = 0; i < size; ++i) {
      std::copy_n(rows + (2 * i + 1) * size, size, &context.Output<T>(0)[matrix * area + i * size]);
    }
  });
}

}  // namespace

Kernel MakeInverse(PrepareContext& context) {
  return KernelByType<kMicrosoftInverseTypes>(context, []<class T> { return Invert<T>; });
}

}  // namespace tenon::cpu
