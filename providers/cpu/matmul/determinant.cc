// Det, by Gaussian elimination with partial pivoting.

#include <algorithm>
#include <cmath>
#include <vector>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

double Eliminate(std::span<double> matrix, int64_t size) {
  const auto row = [&](int64_t index) { return matrix.subspan(index * size, size); };
  double determinant = 1;
  for (int64_t k = 0; k < size; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < size; ++i) {
      pivot = std::abs(row(i)[k]) > std::abs(row(pivot)[k]) ? i : pivot;
    }
    if (pivot != k) std::ranges::swap_ranges(row(pivot), row(k));
    if (row(k)[k] == 0) return 0;
    determinant *= pivot != k ? -row(k)[k] : row(k)[k];
    for (int64_t i = k + 1; i < size; ++i) {
      const double factor = row(i)[k] / row(k)[k];
      for (int64_t j = k + 1; j < size; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return determinant;
}

template <class T>
void Det(const KernelContext& context) {
  const int64_t size = context.input(0).shape().back();
  ParallelItems(context, context.output(0).count(), size * size, [&](int64_t i) {
    const std::span<const T> input = context.Input<T>(0).subspan(i * size * size, size * size);
    std::vector<double> matrix(input.begin(), input.end());
    context.Output<T>(0)[i] = static_cast<T>(Eliminate(matrix, size));
  });
}

}  // namespace

Kernel MakeDet(PrepareContext& context) {
  return KernelByType<kOnnxDetTypes>(context, []<class T> { return Det<T>; });
}

}  // namespace tenon::cpu
