// The functions for float64, as plain loops that the compiler vectorizes.

#include "providers/cpu/normalize/normalize_rows.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "providers/cpu/common/exponential.h"
#include "providers/cpu/common/vectorized.h"

namespace tenon::cpu {
namespace {

constexpr int kStrands = 16;

// Calls `body(strand, index)` for each index of a row. A total with a part for each strand can be
// vectorized without changing the order of its additions.
template <class Body>
void ForEachInStrands(int64_t count, const Body& body) {
  for (int64_t start = 0; start < count; start += kStrands) {
    const auto strands = static_cast<int>(std::min<int64_t>(kStrands, count - start));
    if (strands < kStrands) {
#pragma GCC unroll 1
      for (int strand = 0; strand < strands; ++strand) body(strand, start + strand);
      return;
    }
    TENON_INDEPENDENT
#pragma GCC unroll 2
    for (int strand = 0; strand < kStrands; ++strand) body(strand, start + strand);
  }
}

double SumOfStrands(const double (&parts)[kStrands]) {
  return std::reduce(parts, parts + kStrands);
}

void MeasureDoubles(const DenseRows<double>& rows, Centre centre, Moments* moments) {
  const auto size = static_cast<double>(rows.length);
  const double share = 1 / size;
  for (int64_t row = 0; row < rows.count; ++row) {
    const double* x = rows.data + row * rows.length;
    double shares[kStrands] = {};
    if (centre == Centre::kMean) {
      ForEachInStrands(rows.length, [&](int strand, int64_t i) { shares[strand] += x[i] * share; });
    }
    const double guess = SumOfStrands(shares);
    double differences[kStrands] = {};
    double squares[kStrands] = {};
    ForEachInStrands(rows.length, [&](int strand, int64_t i) {
      differences[strand] += x[i] - guess;
      squares[strand] += (x[i] - guess) * (x[i] - guess);
    });
    moments[row] =
        CorrectGuess(centre, guess, SumOfStrands(differences) / size, SumOfStrands(squares) / size);
  }
}

void NormalizeDoubles(const DenseRows<double>& rows, const RowStandard* standards,
                      const double* scale, const double* bias, double* output) {
  const auto [input, count, length] = rows;
  for (int64_t row = 0; row < count; ++row) {
    const auto [mean, factor, shift] = standards[row];
    TENON_INDEPENDENT
    for (int64_t i = 0; i < length; ++i) {
      output[row * length + i] =
          (input[row * length + i] - mean) * factor * (scale != nullptr ? scale[i] : 1) +
          (bias != nullptr ? bias[i] : shift);
    }
  }
}

// The sums of Softmax and LogSoftmax for several strands or columns. A largest element contributes
// exactly 1. It stays out of `rest`, where it would round away small contributions.
struct SoftmaxSums {
  // Adds `count` elements less their largest, and writes what the output is before the sum is
  // known.
  void Add(const double* input, const double* largest, int count, bool logarithm, double* output) {
    double shifted[kStrands];
    double weights[kStrands];
    std::ranges::fill(shifted, -INFINITY);
    ForEachInStrands(count, [&](int i, int64_t) { shifted[i] = input[i] - largest[i]; });
    ForEachInStrands(kStrands, [&](int i, int64_t) { weights[i] = ExpNotAboveZero(shifted[i]); });
    ForEachInStrands(kStrands, [&](int i, int64_t) {
      const double tie = shifted[i] == 0 ? 1 : 0;
      rest[i] += weights[i] - tie;
      ties[i] += tie;
    });
    const double* results = logarithm ? shifted : weights;
    ForEachInStrands(count, [&](int i, int64_t) { output[i] = results[i]; });
  }

  double rest[kStrands] = {};
  double ties[kStrands] = {};
};

// The output is finished as x * factor + shift.
RowStandard SoftmaxEnding(double rest, double ties, bool logarithm) {
  return {0, logarithm ? 1 : 1 / (rest + ties), logarithm ? -std::log1p(rest + (ties - 1)) : 0};
}

void SoftmaxOfDoubles(const double* input, double* output, int64_t count, bool logarithm) {
  double peaks[kStrands];
  std::ranges::fill(peaks, -INFINITY);
  ForEachInStrands(count, [&](int strand, int64_t i) {
    peaks[strand] = input[i] > peaks[strand] ? input[i] : peaks[strand];
  });
  std::ranges::fill(peaks, double{std::ranges::max(peaks)});
  SoftmaxSums sums;
  for (int64_t i = 0; i < count; i += kStrands) {
    sums.Add(input + i, peaks, static_cast<int>(std::min<int64_t>(kStrands, count - i)), logarithm,
             output + i);
  }
  const RowStandard ending =
      SoftmaxEnding(SumOfStrands(sums.rest), SumOfStrands(sums.ties), logarithm);
  for (double& y : std::span(output, count)) y = y * ending.factor + ending.shift;
}

void SoftmaxOfDoubleColumns(double* tile, int64_t rows, int64_t width, bool logarithm) {
  static_assert(kSoftmaxColumns == kStrands);
  for (double* top = tile; top != tile + width; top += kStrands) {
    const auto for_each = [&](const auto& body) {
      for (int64_t row = 0; row < rows; ++row) {
        ForEachInStrands(kStrands, [&](int i, int64_t) { body(i, top[row * width + i]); });
      }
    };
    double largest[kStrands];
    std::ranges::fill(largest, -INFINITY);
    for_each([&](int i, double x) { largest[i] = x > largest[i] ? x : largest[i]; });
    SoftmaxSums sums;
    for (int64_t row = 0; row < rows; ++row) {
      sums.Add(top + row * width, largest, kStrands, logarithm, top + row * width);
    }
    double factors[kStrands];
    double shifts[kStrands];
#pragma GCC unroll 2
    for (int i = 0; i < kStrands; ++i) {
      const RowStandard ending = SoftmaxEnding(sums.rest[i], sums.ties[i], logarithm);
      factors[i] = ending.factor;
      shifts[i] = ending.shift;
    }
    for_each([&](int i, double& x) { x = x * factors[i] + shifts[i]; });
  }
}

}  // namespace

Moments MeasureInDoubles(const float* input, int64_t count, Centre centre) {
  const auto size = static_cast<double>(count);
  const double guess =
      centre == Centre::kMean ? std::accumulate(input, input + count, 0.0) / size : 0;
  double differences = 0;
  double squares = 0;
  for (const float x : std::span(input, count)) {
    differences += x - guess;
    squares += (x - guess) * (x - guess);
  }
  return CorrectGuess(centre, guess, differences / size, squares / size);
}

void MeasureRows(Isa isa, const DenseRows<double>& rows, Centre centre, Moments* moments) {
  Vectorized<MeasureDoubles>(isa)(rows, centre, moments);
}

// Memory limits this loop, so it needs no wider vectors.
void NormalizeRows(Isa /*isa*/, const DenseRows<double>& rows, const RowStandard* standards,
                   const double* scale, const double* bias, double* output) {
  NormalizeDoubles(rows, standards, scale, bias, output);
}

void SoftmaxColumns(Isa isa, double* tile, int64_t rows, int64_t width, bool logarithm) {
  Vectorized<SoftmaxOfDoubleColumns>(isa)(tile, rows, width, logarithm);
}

void SoftmaxRow(Isa isa, const double* input, double* output, int64_t count) {
  Vectorized<SoftmaxOfDoubles>(isa)(input, output, count, /*logarithm=*/false);
}

void LogSoftmaxRow(Isa isa, const double* input, double* output, int64_t count) {
  Vectorized<SoftmaxOfDoubles>(isa)(input, output, count, /*logarithm=*/true);
}

}  // namespace tenon::cpu
