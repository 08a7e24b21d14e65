#include "providers/cpu/normalize/normalize_rows.h"

#include <algorithm>
#include <cmath>

namespace tenon::cpu {

void LogSoftmaxRow(Isa /*isa*/, const double* input, double* output, int64_t count) {
  if (count == 0) return;
  const int64_t peak = std::max_element(input, input + count) - input;
  const double largest = input[peak];
  // The largest element contributes exactly 1. It stays out of the sum, where it would round away
  // small contributions, and log1p adds it back.
  double rest = std::isfinite(largest) ? 0 : NAN;
  for (int64_t i = 0; i < count; ++i) rest += i != peak ? std::exp(input[i] - largest) : 0;
  const double logarithm = std::log1p(rest);
  for (int64_t i = 0; i < count; ++i) output[i] = input[i] - largest - logarithm;
}

void SoftmaxRow(Isa isa, const double* input, double* output, int64_t count) {
  LogSoftmaxRow(isa, input, output, count);
  for (int64_t i = 0; i < count; ++i) output[i] = std::exp(output[i]);
}

Moments MeasureRow(Isa /*isa*/, const double* input, int64_t count, Centre centre) {
  return MeasureInDoubles(input, count, centre);
}

void NormalizeRow(Isa /*isa*/, const double* input, double* output, int64_t count, double mean,
                  double factor, const double* scale, const double* bias) {
  for (int64_t i = 0; i < count; ++i) {
    output[i] = (input[i] - mean) * factor * (scale != nullptr ? scale[i] : 1) +
                (bias != nullptr ? bias[i] : 0);
  }
}

}  // namespace tenon::cpu
