#include "providers/cpu/elementwise/doubles.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tenon::cpu {
namespace {

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double Apply(const Activation& activation, double x) {
  switch (activation.kind) {
    case Activation::kClamp:
      return std::min<double>(std::max<double>(x, activation.low), activation.high);
    case Activation::kErf:
      return std::erf(x);
    case Activation::kExp:
      return std::exp(x);
    case Activation::kGelu:
      return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case Activation::kGeluTanh:
      return x * Sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
    case Activation::kHardSigmoid:
      return std::clamp(x * activation.alpha + activation.beta, 0.0, 1.0);
    case Activation::kHardSwish:
      return x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
    case Activation::kLeakyRelu:
      return x < 0 ? x * activation.alpha : x;
    case Activation::kSigmoid:
      return Sigmoid(x);
    case Activation::kSqrt:
      return std::sqrt(x);
    case Activation::kSwish:
      return x * Sigmoid(x * activation.alpha);
    case Activation::kTanh:
      break;
  }
  return std::tanh(x);
}

}  // namespace

void Activate(Isa /*isa*/, const Activation& activation, const double* input, double* output,
              int64_t count) {
  for (int64_t i = 0; i < count; ++i) output[i] = Apply(activation, input[i]);
}

void LogSoftmaxRow(Isa /*isa*/, const double* input, double* output, int64_t count) {
  if (count == 0) return;
  const int64_t peak = std::max_element(input, input + count) - input;
  const double largest = input[peak];
  // The 1 that the largest element adds would round a small rest away.
  double rest = std::isfinite(largest) ? 0 : NAN;
  for (int64_t i = 0; i < count; ++i) rest += i != peak ? std::exp(input[i] - largest) : 0;
  const double logarithm = std::log1p(rest);
  for (int64_t i = 0; i < count; ++i) output[i] = input[i] - largest - logarithm;
}

void SoftmaxRow(Isa isa, const double* input, double* output, int64_t count) {
  LogSoftmaxRow(isa, input, output, count);
  Activate(isa, {Activation::kExp}, output, output, count);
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
