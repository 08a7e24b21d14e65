// Functions of one element, as oneDNN's eltwise algorithms.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "providers/dnnl/kernels.h"
#include "providers/dnnl/plan/pointwise.h"

namespace tenon::onednn {
namespace {

using enum dnnl::algorithm;

// To be applied in turn.
std::vector<Function> FunctionsOf(const Node& node) {
  const std::string_view op = node.op();
  const Attributes attributes = node.attributes();
  const auto alpha = [&](float fallback) { return attributes.Float("alpha", fallback); };
  if (op == "Abs") return {{eltwise_abs}};
  if (op == "Celu") {
    if (!(alpha(1) > 0)) Decline("no kernel for an alpha that is not positive");
    return {{eltwise_linear, 1 / alpha(1)}, {eltwise_elu, 1}, {eltwise_linear, alpha(1)}};
  }
  if (op == "Elu") return {{eltwise_elu, alpha(1)}};
  if (op == "Exp") return {{eltwise_exp}};
  if (op == "Gelu") {
    return {
        {attributes.String("approximate", "") == "tanh" ? eltwise_gelu_tanh : eltwise_gelu_erf}};
  }
  if (op == "HardSigmoid") {
    return {{eltwise_hardsigmoid, alpha(0.2F), attributes.Float("beta", 0.5F)}};
  }
  if (op == "HardSwish") return {{eltwise_hardswish, 1.0F / 6, 0.5F}};
  if (op == "LeakyRelu") return {{eltwise_relu, alpha(0.01F)}};
  if (op == "Log") return {{eltwise_log}};
  if (op == "Mish") return {{eltwise_mish}};
  if (op == "Neg") return {{eltwise_linear, -1, -0.0F}};
  if (op == "Reciprocal") return {{eltwise_pow, 1, -1}};
  if (op == "Relu") return {{eltwise_relu}};
  if (op == "Round") return {{eltwise_round}};
  if (op == "Selu") {
    return {{eltwise_elu, alpha(1.6732632F)},
            {eltwise_linear, attributes.Float("gamma", 1.050701F)}};
  }
  if (op == "Sigmoid") return {{eltwise_logistic}};

  if (op == "Sqrt") return {{eltwise_sqrt}};
  if (op == "Swish") return {{eltwise_swish, alpha(1)}};
  return {{eltwise_tanh}};
}

// Nothing if only the run can tell.
std::optional<float> Bound(const Node& node, size_t index, std::string_view name, float fallback) {
  return node.input(index) ? node.Scalar(index) : node.attributes().Float(name, fallback);
}

}  // namespace

Result TranslateFunction(Node& node) {
  Result result = node.Take(0);
  for (const Function& function : FunctionsOf(node)) {
    result = Apply(node.builder(), std::move(result), function);
  }
  return result;
}

// oneDNN's log(1 + t), with t = exp(x), has an absolute error of 1e-6 however small t is. So it is
// held between 2t / (2 + t) and t / sqrt(1 + t), which close in on it as t shrinks.
Result TranslateSoftplus(Node& node) {
  Builder& builder = node.builder();
  const Tensor x = node.Input(0);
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

Result TranslateClip(Node& node) {
  Builder& builder = node.builder();
  const std::optional<float> low = Bound(node, 1, "min", -INFINITY);
  const std::optional<float> high = Bound(node, 2, "max", INFINITY);
  Result result = node.Take(0);
  if (low && high) {
    if (std::isnan(*low) || std::isnan(*high)) Decline("a bound is not a number");
    return Apply(builder, std::move(result), {eltwise_clip, std::min(*low, *high), *high});
  }
  for (const size_t index : {1, 2}) {
    if (!node.input(index)) continue;
    const Tensor bound =
        builder.Reshape(node.Input(index, Dims::Filled(node.input(index).rank(), 1)), {});
    result = Apply(builder, std::move(result),
                   {.kind = index == 1 ? binary_max : binary_min, .operand = bound});
  }
  return result;
}

Result TranslatePow(Node& node) {
  const std::optional<float> exponent = node.Scalar(1);
  if (!exponent) Decline("oneDNN takes only one constant float32 exponent");
  return Apply(node.builder(), node.Take(0), {eltwise_pow, 1, *exponent});
}

}  // namespace tenon::onednn
