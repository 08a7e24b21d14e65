#include "providers/cpu/elementwise/activate.h"

#include <numbers>

#include "providers/cpu/common/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/elementwise/activate_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/transcendental-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr float kFalling = -std::numbers::log2e_v<float>;  // e^-x is 2^(kFalling * x).

HWY_INLINE Vector HardSigmoid(Vector x, float alpha, float beta) {
  return Bound(hn::MulAdd(x, Splat(alpha), Splat(beta)), Splat(0), Splat(1));
}

void ActivateRows(const Activation& activation, const float* input, float* output, int64_t count,
                  int64_t rows, int64_t stride) {
  const float low = activation.low;
  const float high = activation.high;
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  const auto map = [&](const auto& function) TENON_INLINE_LAMBDA {
    for (int64_t row = 0; row < rows; ++row) {
      ForEachVector(count, [&](int64_t i, auto lanes) TENON_INLINE_LAMBDA {
        PrefetchStream(input + i);
        PrefetchStream(output + i);
        lanes.Store(function(lanes.Load(input + row * stride + i)), output + row * stride + i);
      });
    }
  };
#define TENON_MAP(expression) map([=](Vector x) TENON_INLINE_LAMBDA { return expression; })
  switch (activation.kind) {
    case Activation::kClamp:
      return TENON_MAP(Bound(x, Splat(low), Splat(high)));
    case Activation::kErf:
      return TENON_MAP(Erf(x));
    case Activation::kExp:
      return TENON_MAP(Exp(x));
    case Activation::kGelu:
      return TENON_MAP(Gelu(x));
    case Activation::kGeluTanh:
      // (1 + tanh(u)) / 2 is sigmoid(2u), and here u = sqrt(2 / pi) * (x + 0.044715 x^3).
      return TENON_MAP(Gated(x, hn::Mul(x, Polynomial(hn::Mul(x, x), 1.59576912F * kFalling,
                                                      0.0713548163F * kFalling))));
    case Activation::kHardSigmoid:
      return TENON_MAP(HardSigmoid(x, alpha, beta));
    case Activation::kHardSwish:
      return TENON_MAP(hn::Mul(x, HardSigmoid(x, 1.0F / 6, 0.5F)));
    case Activation::kLeakyRelu:
      return TENON_MAP(hn::IfThenElse(hn::Lt(x, Splat(0)), hn::Mul(x, Splat(alpha)), x));
    case Activation::kSigmoid:
      return TENON_MAP(Sigmoid<kLift>(x));
    case Activation::kSqrt:
      return TENON_MAP(hn::Sqrt(x));
    case Activation::kSwish:
      return TENON_MAP(Gated(x, hn::Mul(x, Splat(alpha * kFalling))));
    case Activation::kTanh:
      return TENON_MAP(Tanh(x));
  }
#undef TENON_MAP
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

void Activate(Isa isa, const Activation& activation, const float* input, float* output,
              int64_t count, int64_t rows, int64_t stride) {
  TENON_DISPATCH(isa, ActivateRows)(activation, input, output, count, rows, stride);
}

}  // namespace tenon::cpu
#endif
