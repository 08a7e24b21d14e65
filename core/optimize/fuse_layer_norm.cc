// Recognizes LayerNormalization and RMSNormalization as exporters spell them out.

#include <utility>

#include "core/ops/rule.h"
#include "core/optimize/pattern.h"
#include "core/optimize/rewrites.h"

namespace tenon::core {
namespace {

Pattern MeanSquare(const Pattern& x) {
  return Pattern::Op("ReduceMean", {Pattern::Op("Pow", {x, Pattern::Scalar(2)}) | (x * x)});
}

Pattern Divided(const Pattern& x, const Pattern& by) {
  return (x / by) | (x * (Pattern::Op("Reciprocal", {by}) | (Pattern::Scalar(1) / by)));
}

struct NormPatterns {
  Pattern x = Pattern::Any();
  Pattern scale = Pattern::Any();
  Pattern bias = Pattern::Any();
  Pattern epsilon = Pattern::AnyScalar();
  Pattern mean = Pattern::Op("ReduceMean", {x});
  Pattern variance = MeanSquare(x - mean);
  Pattern scaled = (x - mean) / Pattern::Op("Sqrt", {variance + epsilon}) * scale;
  Pattern layer_norm = (scaled + bias) | scaled;
  Pattern power = MeanSquare(x);
  Pattern rms_norm = Divided(x, Pattern::Op("Sqrt", {power + epsilon})) * scale;
};

// How many axes a ReduceMean averages, if they are the last ones and it keeps them. Otherwise 0.
size_t TrailingAxes(const Node& mean) {
  const BoundNode bound(mean);
  const RuleContext context(bound, /*running=*/false);
  if (!mean.output()->tensor.has_rank() || !context.Known(1) ||
      !context.attributes().Flag("keepdims", true)) {
    return 0;
  }
  const AxisSet axes = ReducedAxes(context);
  return (axes >> (context.input(0).rank() - axes.count())).count() == axes.count() ? axes.count()
                                                                                    : 0;
}

// Whether a scale or bias varies along the normalized axes alone, and does not enlarge the input.
bool FitsRow(const Value* parameter, Shape input, size_t axes) {
  if (parameter == nullptr) return true;
  const Shape shape = parameter->shape();
  if (!parameter->tensor.has_size() || shape.size() > input.size() || shape.size() < axes) {
    return false;
  }
  return SameShape(shape.last(axes), input.last(axes)) &&
         ElementCount(shape.first(shape.size() - axes)) == 1;
}

const NormPatterns& AllPatterns() {
  static const NormPatterns kPatterns;
  return kPatterns;
}

void Fuse(Model& model, const Match& match, const Pattern& moment, Node fused) {
  const NormPatterns& patterns = AllPatterns();
  Value* x = match[patterns.x];
  const Value* mean = match[patterns.mean];
  const size_t axes = TrailingAxes(*match[moment]->producer);
  if (axes == 0 || (mean != nullptr && axes != TrailingAxes(*mean->producer)) ||
      !FitsRow(match[patterns.scale], x->shape(), axes) ||
      !FitsRow(match[patterns.bias], x->shape(), axes)) {
    return;
  }
  fused.inputs = {x, match[patterns.scale]};
  if (mean != nullptr) fused.inputs.push_back(match[patterns.bias]);
  fused.attribute_list.SetInt("axis", -static_cast<int64_t>(axes));
  fused.attribute_list.SetFloat("epsilon", match[patterns.epsilon]->tensor.As<const float>()[0]);
  Replace(model, match.nodes(), std::move(fused));
}

}  // namespace

void FuseLayerNorm(Model& model, Node& node) {
  if (!node.Is("Add") && !node.Is("Mul")) return;
  if (const auto match = Match::Find(AllPatterns().layer_norm, node)) {
    Fuse(model, *match, AllPatterns().variance, {.op = "LayerNormalization", .opset = 17});
  }
}

void FuseRmsNorm(Model& model, Node& node) {
  if (!node.Is("Mul")) return;
  if (const auto match = Match::Find(AllPatterns().rms_norm, node)) {
    Fuse(model, *match, AllPatterns().power, {.op = "RMSNormalization", .opset = 23});
  }
}

}  // namespace tenon::core
