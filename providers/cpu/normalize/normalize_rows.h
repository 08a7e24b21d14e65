// Softmax and standardization of one contiguous row. The float32 functions are vector code. Their
// float64 overloads are scalar, and let a kernel be written once for both types.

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

// A scalar MeasureRow that computes every step in double.
template <class T>
Moments MeasureInDoubles(const T* input, int64_t count, Centre centre) {
  const auto size = static_cast<double>(count);
  double guess = 0;
  for (int64_t i = 0; centre == Centre::kMean && i < count; ++i) guess += input[i] / size;
  double differences = 0;
  double squares = 0;
  for (int64_t i = 0; i < count; ++i) {
    differences += input[i] - guess;
    squares += (input[i] - guess) * (input[i] - guess);
  }
  return CorrectGuess(centre, guess, differences / size, squares / size);
}

// Measures a row in two passes, so that a large mean does not swamp a small variance.
Moments MeasureRow(Isa isa, const float* input, int64_t count, Centre centre = Centre::kMean);
Moments MeasureRow(Isa isa, const double* input, int64_t count, Centre centre = Centre::kMean);

// Computes (input - mean) * factor * scale + bias. `scale` and `bias` are each a row, or null.
void NormalizeRow(Isa isa, const float* input, float* output, int64_t count, double mean,
                  double factor, const float* scale, const float* bias);
void NormalizeRow(Isa isa, const double* input, double* output, int64_t count, double mean,
                  double factor, const double* scale, const double* bias);

// For these four, `output` may be `input`.
void SoftmaxRow(Isa isa, const float* input, float* output, int64_t count);
void SoftmaxRow(Isa isa, const double* input, double* output, int64_t count);
void LogSoftmaxRow(Isa isa, const float* input, float* output, int64_t count);
void LogSoftmaxRow(Isa isa, const double* input, double* output, int64_t count);

// Computes the softmax of scale * row + mask in place, but leaves out the final division. Returns
// the sum to divide by. `mask` may be null.
float Exponentiate(Isa isa, float* row, int64_t count, float scale, const float* mask);

}  // namespace tenon::cpu
