#include "providers/cpu/elementwise/activate.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "providers/cpu/common/parallel.h"

namespace tenon::cpu {
namespace {

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double ApplyToDouble(const Activation& activation, double x) {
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

std::optional<Activation> ParseActivation(std::string_view op, const Attributes& attributes) {
  using enum Activation::Kind;
  const auto with = [&](Activation::Kind kind, float beta = 0) {
    return Activation{.kind = kind, .alpha = attributes.Float("alpha"), .beta = beta};
  };
  if (op == "Relu") return Activation{.low = 0};
  if (op == "Clip") {
    return Activation{.low = attributes.Float("min", -LargestFinite(kFloat32)),
                      .high = attributes.Float("max", LargestFinite(kFloat32))};
  }
  if (op == "Gelu") {
    return Activation{attributes.String("approximate") == "tanh" ? kGeluTanh : kGelu};
  }
  if (op == "HardSigmoid") return with(kHardSigmoid, attributes.Float("beta"));
  if (op == "LeakyRelu") return with(kLeakyRelu);
  if (op == "Swish") return with(kSwish);
  if (op == "Erf") return Activation{kErf};
  if (op == "Exp") return Activation{kExp};
  if (op == "HardSwish") return Activation{kHardSwish};
  if (op == "Sigmoid") return Activation{kSigmoid};
  if (op == "Sqrt") return Activation{kSqrt};
  if (op == "Tanh") return Activation{kTanh};
  return std::nullopt;
}

void Activate(Isa /*isa*/, const Activation& activation, const double* input, double* output,
              int64_t count) {
  for (int64_t i = 0; i < count; ++i) output[i] = ApplyToDouble(activation, input[i]);
}

void ActivateAll(const Context& context, const Activation& activation, const float* input,
                 float* output, int64_t count) {
  ParallelRanges(context, count, 1, [&](int64_t begin, int64_t end) {
    Activate(IsaOf(context), activation, input + begin, output + begin, end - begin);
  });
}

}  // namespace tenon::cpu
