// Recognizes LayerNormalization as exporters spell it out before opset 17.

#include <utility>

#include "core/ops/rule.h"
#include "core/optimize/pattern.h"
#include "core/optimize/rewrites.h"

namespace tenon::core {
namespace {

struct Patterns {
  Pattern x = Pattern::Any();
  Pattern scale = Pattern::Any();
  Pattern bias = Pattern::Any();
  Pattern epsilon = Pattern::AnyScalar();
  Pattern mean = Pattern::Op("ReduceMean", {x});
  Pattern centred = x - mean;
  Pattern variance = Pattern::Op(
      "ReduceMean", {Pattern::Op("Pow", {centred, Pattern::Scalar(2)}) | (centred * centred)});
  Pattern scaled = (x - mean) / Pattern::Op("Sqrt", {variance + epsilon}) * scale;
  Pattern layer_norm = (scaled + bias) | scaled;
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

}  // namespace

void FuseLayerNorm(Model& /*model*/, Node& node) {
  if (!node.Is("Add") && !node.Is("Mul")) return;
  static const Patterns kPatterns;
  const std::optional<Match> found = Match::Find(kPatterns.layer_norm, node);
  if (!found) return;
  const Match& match = *found;
  Value* x = match[kPatterns.x];
  const size_t axes = TrailingAxes(*match[kPatterns.mean]->producer);
  if (axes == 0 || axes != TrailingAxes(*match[kPatterns.variance]->producer) ||
      !FitsRow(match[kPatterns.scale], x->shape(), axes) ||
      !FitsRow(match[kPatterns.bias], x->shape(), axes)) {
    return;
  }
  Node fused = {.op = "LayerNormalization",
                .opset = 17,
                .inputs = {x, match[kPatterns.scale], match[kPatterns.bias]}};
  fused.attribute_list.SetInt("axis", -static_cast<int64_t>(axes));
  fused.attribute_list.SetFloat("epsilon", match[kPatterns.epsilon]->tensor.As<const float>()[0]);
  Replace(match.nodes(), std::move(fused));
}

}  // namespace tenon::core
