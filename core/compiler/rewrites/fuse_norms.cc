// Recognizes LayerNormalization, RMSNormalization and LogSoftmax as exporters spell them out.

#include <utility>

#include "core/compiler/rewrites/match.h"
#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

// The axes that a reduction combines. Empty if they are not known yet, or the result drops them.
AxisSet KeptReducedAxes(const Node& reduction) {
  const BoundNode bound = reduction.Bind();
  const ShapeContext context(bound, /*running=*/false);
  const bool is_usable = reduction.output()->tensor.has_rank() && context.Known(1) &&
                         context.attributes().Flag("keepdims");
  return is_usable ? ReducedAxes(context) : AxisSet();
}

// Whether a scale or a bias varies along the normalized axes alone, and does not enlarge the input.
bool FitsRow(const Value* parameter, Shape input, size_t axes) {
  const Shape shape = parameter->shape();
  if (!parameter->tensor.has_size() || shape.size() > input.size() || shape.size() < axes) {
    return false;
  }
  return SameShape(shape.last(axes), input.last(axes)) &&
         ElementCount(shape.first(shape.size() - axes)) == 1;
}

// Completes a normalization whose inputs are set. Both operators normalize the last axes only.
Proposal FuseNorm(const Match& match, AxisSet axes, Node norm) {
  const Shape x = match["x"]->shape();
  const size_t count = axes.count();
  if (count == 0 || (axes >> (x.size() - count)).count() != count) return std::nullopt;
  for (const Value* parameter : {norm.input(1), norm.input(2)}) {
    if (parameter != nullptr && !FitsRow(parameter, x, count)) return std::nullopt;
  }
  norm.attribute_list.SetInt("axis", -static_cast<int64_t>(count));
  norm.attribute_list.SetFloat("epsilon", match["epsilon"]->tensor.As<const float>()[0]);
  return match.Fuse(std::move(norm));
}

}  // namespace

Proposal FuseLayerNorm(const Match& match) {
  const AxisSet axes = KeptReducedAxes(match.node("variance"));
  if (axes != KeptReducedAxes(match.node("mean"))) return std::nullopt;
  return FuseNorm(match, axes,
                  Node("LayerNormalization", 17, {match["x"], match["scale"], match["bias"]}));
}

Proposal FuseRmsNorm(const Match& match) {
  return FuseNorm(match, KeptReducedAxes(match.node("power")),
                  Node("RMSNormalization", 23, {match["x"], match["scale"]}));
}

// The operator takes fewer passes than its parts. It also keeps a result near zero, which adding
// the exponentials would round away.
Proposal FuseLogSoftmax(const Match& match) {
  const AxisSet axes = KeptReducedAxes(match.node("largest"));
  if (axes.count() != 1 || axes != KeptReducedAxes(match.node("sum"))) return std::nullopt;
  int64_t axis = 0;
  while (!axes[axis]) ++axis;
  Node log_softmax("LogSoftmax", 13, {match["x"]});
  log_softmax.attribute_list.SetInt("axis", axis);
  return match.Fuse(std::move(log_softmax));
}

}  // namespace tenon::core
