#include "providers/cpu/recurrent/gate_function.h"

#include <string_view>

namespace tenon::cpu {
namespace {

struct NamedGate {
  std::string_view name;
  GateFunction function;
};

using enum GateFunction::Kind;
constexpr NamedGate kFunctions[] = {
    {"sigmoid", {kSigmoid}},
    {"tanh", {kTanh}},
    {"relu", {kRelu}},
    {"softsign", {kSoftsign}},
    {"softplus", {kSoftplus}},
    {"leakyrelu", {kLeakyRelu, 0.01F}},
    {"thresholdedrelu", {kThresholdedRelu, 1}},
    {"elu", {kElu, 1}},
    {"affine", {kAffine, 1}},
    {"scaledtanh", {kScaledTanh, 1, 1}},
    {"hardsigmoid", {kHardSigmoid, 0.2F, 0.5F}},
};

void TakeNext(std::span<const float>& list, float& value) {
  if (list.empty()) return;
  value = list[0];
  list = list.subspan(1);
}

}  // namespace

// The lists activation_alpha and activation_beta have entries only for the functions that use such
// a parameter.
std::vector<GateFunction> GateFunction::ListOf(const Attributes& attributes,
                                               std::initializer_list<Kind> defaults,
                                               int64_t directions) {
  std::span<const float> alphas = attributes.Floats("activation_alpha");
  std::span<const float> betas = attributes.Floats("activation_beta");
  std::vector<GateFunction> list;
  for (const TenonString name : attributes.Strings("activations")) {
    const auto* found = std::ranges::find_if(kFunctions, [&](const NamedGate& known) {
      return std::ranges::equal(known.name, View(name), {}, {},
                                [](char letter) { return letter | ' '; });
    });
    Require(found != std::end(kFunctions), "unknown activation \"", View(name), "\"");
    GateFunction& function = list.emplace_back(found->function);
    if (function.kind >= kLeakyRelu) TakeNext(alphas, function.alpha);
    if (function.kind >= kAffine) TakeNext(betas, function.beta);
  }
  const size_t count = directions * defaults.size();
  Require(list.empty() || list.size() >= count, "expected ", count, " activations, but found ",
          list.size());
  while (list.size() < count) list.push_back({defaults.begin()[list.size() % defaults.size()]});
  return list;
}

double GateFunction::At(double x) const {
  switch (kind) {
    case kSigmoid:
      return 1 / (1 + std::exp(-x));
    case kTanh:
      return std::tanh(x);
    case kRelu:
      return std::max(x, 0.0);
    case kSoftsign:
      return x / (1 + std::abs(x));
    case kSoftplus:
      return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case kLeakyRelu:
      return x < 0 ? alpha * x : x;
    case kThresholdedRelu:
      return x > alpha ? x : 0;
    case kElu:
      return x < 0 ? alpha * std::expm1(x) : x;
    case kAffine:
      return alpha * x + beta;
    case kScaledTanh:
      return alpha * std::tanh(beta * x);
    case kHardSigmoid:
      break;
  }
  return std::clamp(alpha * x + beta, 0.0, 1.0);
}

}  // namespace tenon::cpu
