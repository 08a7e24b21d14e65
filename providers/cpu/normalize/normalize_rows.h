// Softmax and standardization of contiguous rows. The overloads for float32 and float64 let a
// kernel be written once for both types.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

// The moments are doubles because a float has too few digits for the mean of values that lie close
// together, and too little range for the variance of large values.
struct Moments {
  double mean;
  double variance;
};

// The variance is taken about the mean or, for RMS normalization, about zero.
enum class Centre : uint8_t { kMean, kZero };

// Computes the moments from a guess of the mean. `difference` is the average of (x - guess), and
// `square` is the average of its square. Adding `difference` removes the guess's rounding error, so
// the mean of a constant row is exactly its value.
inline Moments CorrectGuess(Centre centre, double guess, double difference, double square) {
  if (centre == Centre::kZero) return {0, square};
  const double variance = square - difference * difference;
  return {guess + difference, variance < 0 ? 0 : variance};
}

// Measures a row of floats in double, for when sums in float32 have overflowed.
Moments MeasureInDoubles(const float* input, int64_t count, Centre centre);

// `count` rows of `length` elements, one after the other.
template <class T>
struct DenseRows {
  const T* data;
  int64_t count;
  int64_t length;
};

// Measures each row in two passes, so that a large mean does not swamp a small variance.
void MeasureRows(Isa isa, const DenseRows<float>& rows, Centre centre, Moments* moments);
void MeasureRows(Isa isa, const DenseRows<double>& rows, Centre centre, Moments* moments);

// How one row is normalized.
struct RowStandard {
  double mean;
  double factor;
  double shift;
};

// Computes (x - mean) * factor * scale + bias for each row. `scale` and `bias` are each one row, or
// null. Without a bias, the row's shift is added.
void NormalizeRows(Isa isa, const DenseRows<float>& rows, const RowStandard* standards,
                   const float* scale, const float* bias, float* output);
void NormalizeRows(Isa isa, const DenseRows<double>& rows, const RowStandard* standards,
                   const double* scale, const double* bias, double* output);

// Replaces each column of a dense tile by its softmax or, if `logarithm`, by its log-softmax.
// `width` must be a multiple of kSoftmaxColumns.
inline constexpr int64_t kSoftmaxColumns = 16;
void SoftmaxColumns(Isa isa, float* tile, int64_t rows, int64_t width, bool logarithm);
void SoftmaxColumns(Isa isa, double* tile, int64_t rows, int64_t width, bool logarithm);

// For these four, `output` may be `input`.
void SoftmaxRow(Isa isa, const float* input, float* output, int64_t count);
void SoftmaxRow(Isa isa, const double* input, double* output, int64_t count);
void LogSoftmaxRow(Isa isa, const float* input, float* output, int64_t count);
void LogSoftmaxRow(Isa isa, const double* input, double* output, int64_t count);

// Computes the softmax of scale * row + mask in place, but leaves out the final division. Returns
// the sum to divide by. `mask` may be null.
float Exponentiate(Isa isa, float* row, int64_t count, float scale, const float* mask);

}  // namespace tenon::cpu
