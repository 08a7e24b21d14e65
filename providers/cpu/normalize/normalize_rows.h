// Standardizing one row of floats.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

// They are doubles because a float has too few digits for the mean of values that lie close
// together, and too little range for the variance of large ones.
struct Moments {
  double mean;
  double variance;
};

// The variance is taken about the mean, or about zero as RMS normalization has it.
enum class Centre : uint8_t { kMean, kZero };

// The moments of values whose differences from a guess of their mean have these averages. The
// first is the guess's rounding error, so a constant row gets its very value as the mean.
inline Moments CorrectGuess(Centre centre, double guess, double difference, double square) {
  if (centre == Centre::kZero) return {0, square};
  const double variance = square - difference * difference;
  return {guess + difference, variance < 0 ? 0 : variance};
}

// MeasureRow without vectors, and with every step in double.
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

// In two passes, so that a large mean does not swamp a small variance.
Moments MeasureRow(Isa isa, const float* input, int64_t count, Centre centre = Centre::kMean);
Moments MeasureRow(Isa isa, const double* input, int64_t count, Centre centre = Centre::kMean);

// (input - mean) * factor * scale + bias. `scale` and `bias` are rows, or null.
void NormalizeRow(Isa isa, const float* input, float* output, int64_t count, double mean,
                  double factor, const float* scale, const float* bias);
void NormalizeRow(Isa isa, const double* input, double* output, int64_t count, double mean,
                  double factor, const double* scale, const double* bias);

void SoftmaxRow(Isa isa, const float* input, float* output, int64_t count);
void SoftmaxRow(Isa isa, const double* input, double* output, int64_t count);
void LogSoftmaxRow(Isa isa, const float* input, float* output, int64_t count);
void LogSoftmaxRow(Isa isa, const double* input, double* output, int64_t count);

// Softmax of scale * row + mask, in place, but for the division by the sum that it returns. The
// mask may be null.
float Exponentiate(Isa isa, float* row, int64_t count, float scale, const float* mask);

}  // namespace tenon::cpu
