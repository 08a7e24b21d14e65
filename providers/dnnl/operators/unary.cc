// Translates the elementwise operators of one tensor into oneDNN's eltwise algorithms. Most of
// those algorithms lose a NaN, and some are wrong for infinities or subnormal results. Each such
// algorithm is paired with a scalar definition, with which the host repairs the affected elements.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "providers/dnnl/kernels.h"
#include "providers/dnnl/plan/pointwise.h"
#include "providers/dnnl/primitives/exact.h"

namespace tenon::onednn {
namespace {

using enum dnnl::algorithm;

// For arguments below this, oneDNN's exponential returns zero, while the true result is tiny or
// subnormal.
constexpr float kMinExponent = -86;
constexpr Range kPositiveNormals = {FLT_MIN, FLT_MAX};

float Clip(float x, float low, float high) { return std::min(std::max(x, low), high); }
float Celu(float x, float alpha, float /*beta*/) {
  return x > 0 ? x : alpha * std::expm1(x / alpha);
}
float Selu(float x, float alpha, float gamma) {
  return gamma * (x > 0 ? x : alpha * std::expm1(x));
}
float HardSigmoid(float x, float alpha, float beta) { return Clip(alpha * x + beta, 0, 1); }
float HardSwish(float x, float alpha, float beta) { return x * HardSigmoid(x, alpha, beta); }
float Power(float x, float exponent, float /*beta*/) { return std::pow(x, exponent); }

float Exp(float x) { return std::exp(x); }
float Log(float x) { return std::log(x); }
float Tanh(float x) { return std::tanh(x); }
float Sigmoid(float x) { return std::exp(std::min(x, 0.0F)) / (1 + std::exp(-std::abs(x))); }
float Softplus(float x) { return std::max(x, 0.0F) + std::log1p(std::exp(-std::abs(x))); }
float Mish(float x) { return x * std::tanh(Softplus(x)); }
float Swish(float x, float alpha, float /*beta*/) { return x * Sigmoid(alpha * x); }
// Serves both the exact and the tanh form of Gelu, which agree beyond kSafeBound.
float Gelu(float x) { return x * (std::erfc(-x / std::numbers::sqrt2_v<float>) / 2); }

template <float (*kFunction)(float)>
float WithoutParameters(float x, float /*alpha*/, float /*beta*/) {
  return kFunction(x);
}

struct UnaryRecipe {
  std::vector<Function> functions;  // Applied one after another.
  // Absent if oneDNN's functions are right for every value.
  std::optional<Definition> definition{};
};

UnaryRecipe RecipeOf(const Node& node) {
  const std::string_view op = node.op();
  const Attributes attributes = node.attributes();
  const auto alpha = [&] { return attributes.Float("alpha"); };
  const auto with = [](algorithm kind, auto* function, float first = 0, float second = 0) {
    return UnaryRecipe{{{kind, first, second}}, Definition{kSafeRange, function, first, second}};
  };
  const auto within = [](Range trusted, algorithm kind, auto* function) {
    return UnaryRecipe{{{kind}}, Definition{trusted, function}};
  };
  if (op == "Abs") return {{{eltwise_abs}}};
  if (op == "Celu") {
    if (!(alpha() > 0)) Decline("no kernel for an alpha that is not positive");
    return {{{eltwise_linear, 1 / alpha()}, {eltwise_elu, 1}, {eltwise_linear, alpha()}},
            Definition{kSafeRange, Celu, alpha()}};
  }
  if (op == "Elu") return {{{eltwise_elu, alpha()}}, Definition{kSafeRange, Selu, alpha(), 1}};
  if (op == "Exp") return within({kMinExponent, 88}, eltwise_exp, WithoutParameters<Exp>);
  if (op == "Gelu") {
    const bool is_tanh = attributes.String("approximate") == "tanh";
    return with(is_tanh ? eltwise_gelu_tanh : eltwise_gelu_erf, WithoutParameters<Gelu>);
  }
  if (op == "HardSigmoid") {
    return with(eltwise_hardsigmoid, HardSigmoid, alpha(), attributes.Float("beta"));
  }
  if (op == "HardSwish") return with(eltwise_hardswish, HardSwish, 1.0F / 6, 0.5F);
  if (op == "Log") return within(kPositiveNormals, eltwise_log, WithoutParameters<Log>);
  if (op == "Mish") return with(eltwise_mish, WithoutParameters<Mish>);
  if (op == "Neg") return {{{eltwise_linear, -1, -0.0F}}};
  if (op == "Reciprocal") return {{{eltwise_pow, 1, -1}}};
  if (op == "Relu") return {{{eltwise_relu}}, Definition{kSafeRange, Clip, 0, INFINITY}};
  if (op == "Round") return {{{eltwise_round}}};
  if (op == "Selu") {
    const float gamma = attributes.Float("gamma");
    return {{{eltwise_elu, alpha()}, {eltwise_linear, gamma}},
            Definition{kSafeRange, Selu, alpha(), gamma}};
  }
  if (op == "Sigmoid") {
    return within({kMinExponent, kSafeBound}, eltwise_logistic, WithoutParameters<Sigmoid>);
  }
  if (op == "Sqrt") return {{{eltwise_sqrt}}};
  if (op == "Swish") return with(eltwise_swish, Swish, alpha());
  return with(eltwise_tanh, WithoutParameters<Tanh>);
}

// One of Clip's limits, or nothing if its value is not known before the run.
std::optional<float> Bound(const Node& node, size_t index, std::string_view name, float fallback) {
  return node.input(index) ? node.Scalar(index) : node.attributes().Float(name, fallback);
}

// Softplus with a small relative error. oneDNN computes log(1 + t), where t = exp(x), with an
// absolute error of 1e-6 however small t is. So its result is clamped between 2t / (2 + t) and t /
// sqrt(1 + t), which both converge on the true value as t shrinks.
Tensor AccurateSoftplus(Builder& builder, const Tensor& x) {
  const auto of_x = [&](std::initializer_list<Function> functions) {
    Result result = x;
    for (const Function& function : functions) result = Apply(builder, std::move(result), function);
    return builder.Finish(std::move(result));
  };
  const Tensor lower = of_x(
      {{eltwise_linear, 1, -std::numbers::ln2_v<float>}, {eltwise_logistic}, {eltwise_linear, 2}});
  return of_x({{eltwise_linear, 0.5F},
               {eltwise_exp},
               {.kind = binary_mul, .operand = of_x({{eltwise_logistic}, {eltwise_sqrt}})},
               {.kind = binary_min, .operand = of_x({{eltwise_soft_relu, 1}})},
               {.kind = binary_max, .operand = lower}});
}

}  // namespace

Result TranslateFunction(Node& node) {
  const auto [functions, definition] = RecipeOf(node);
  return definition ? ApplyExactly(node.builder(), node.Take(0), functions, *definition)
                    : Apply(node.builder(), node.Take(0), functions[0]);
}

Result TranslateLeakyRelu(Node& node) {
  return LeakyRelu(node.builder(), node.Take(0), node.attributes().Float("alpha"));
}

Result TranslateSoftplus(Node& node) {
  return Repaired(node.builder(), node.Input(0), {{-80, 80}, WithoutParameters<Softplus>},
                  [&](const Tensor& x) { return AccurateSoftplus(node.builder(), x); });
}

Result TranslateClip(Node& node) {
  Builder& builder = node.builder();
  const float largest = LargestFinite(node.input(0).type());
  const std::optional<float> low = Bound(node, 1, "min", -largest);
  const std::optional<float> high = Bound(node, 2, "max", largest);
  if (low && high) {
    if (std::isnan(*low) || std::isnan(*high)) Decline("a bound is not a number");
    return ApplyExactly(builder, node.Take(0), {{eltwise_clip, std::min(*low, *high), *high}},
                        {kSafeRange, Clip, *low, *high});
  }
  const auto bound = [&](size_t index, std::optional<float> known) {
    if (known) return builder.Fill({}, DataType::f32, *known);
    return builder.Reshape(node.Input(index, Dims::Filled(node.input(index).rank(), 1)), {});
  };
  const Tensor raised = CombineOnHost(builder, Combination::kAtLeast, node.Input(0), bound(1, low));
  return CombineOnHost(builder, Combination::kAtMost, raised, bound(2, high));
}

Result TranslatePow(Node& node) {
  const std::optional<float> exponent = node.Scalar(1);
  if (!exponent) Decline("oneDNN takes only one constant float32 exponent");
  const Function power = {eltwise_pow, 1, *exponent};
  if (*exponent != 0.5F) return Apply(node.builder(), node.Take(0), power);
  // For this exponent oneDNN takes a square root, which differs from pow for -infinity and -0.
  return ApplyExactly(node.builder(), node.Take(0), {power}, {kPositiveNormals, Power, 0.5F});
}

}  // namespace tenon::onednn
