// Recognizes GELU, Swish and HardSwish as exporters spell them out.

#include <cmath>
#include <numbers>
#include <utility>

#include "core/optimize/pattern.h"
#include "core/optimize/rewrites.h"

namespace tenon::core {
namespace {

using std::numbers::pi;
using std::numbers::sqrt2;

// x * (1 + curve) / 2, with the factors in any grouping.
Pattern Gelu(const Pattern& x, const Pattern& curve) {
  const Pattern gate = curve + Pattern::Scalar(1);
  const Pattern half = Pattern::Scalar(0.5);
  return ((x * gate) * half) | ((x * half) * gate) | (x * (gate * half));
}

struct ActivationPatterns {
  Pattern x = Pattern::Any();
  Pattern gelu = Gelu(
      x, Pattern::Op("Erf", {(x / Pattern::Scalar(sqrt2)) | (x * Pattern::Scalar(1 / sqrt2))}));
  Pattern cube = Pattern::Op("Pow", {x, Pattern::Scalar(3)}) | ((x * x) * x);
  Pattern tanh_gelu = Gelu(x, Pattern::Op("Tanh", {(x + cube * Pattern::Scalar(0.044715)) *
                                                   Pattern::Scalar(std::sqrt(2 / pi))}));
  Pattern swish = x * Pattern::Op("Sigmoid", {x});
  Pattern hard_gate = Pattern::Op("HardSigmoid", {x});
  Pattern hard_swish = x * hard_gate;
};

bool IsHardSwishGate(const Node& hard_sigmoid) {
  return std::abs(hard_sigmoid.attributes().Float("alpha", 0.2F) * 6 - 1) < 1e-6F &&
         hard_sigmoid.attributes().Float("beta", 0.5F) == 0.5F;
}

}  // namespace

void FuseActivation(Model& model, Node& node) {
  if (!node.Is("Mul")) return;
  static const ActivationPatterns kPatterns;
  const auto replace = [&](const Match& match, Node fused) {
    fused.inputs.push_back(match[kPatterns.x]);
    Replace(model, match.nodes(), std::move(fused));
  };
  if (const auto gelu = Match::Find(kPatterns.gelu, node)) {
    replace(*gelu, {.op = "Gelu", .opset = 20});
  } else if (const auto tanh_gelu = Match::Find(kPatterns.tanh_gelu, node)) {
    Node fused = {.op = "Gelu", .opset = 20};
    fused.attribute_list.SetString("approximate", "tanh");
    replace(*tanh_gelu, std::move(fused));
  } else if (const auto swish = Match::Find(kPatterns.swish, node)) {
    replace(*swish, {.op = "Swish", .opset = 24});
  } else if (const auto hard = Match::Find(kPatterns.hard_swish, node)) {
    if (IsHardSwishGate(*(*hard)[kPatterns.hard_gate]->producer)) {
      replace(*hard, {.op = "HardSwish", .opset = 14});
    }
  }
}

}  // namespace tenon::core
