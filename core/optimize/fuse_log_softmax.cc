// Recognizes LogSoftmax as ONNX's function and exporters spell it out. The operator takes fewer
// passes, and keeps a logarithm near zero that the sum of exponentials rounds away.

#include <optional>
#include <utility>

#include "core/ops/rule.h"
#include "core/optimize/pattern.h"
#include "core/optimize/rewrites.h"

namespace tenon::core {
namespace {

struct Patterns {
  Pattern x = Pattern::Any();
  Pattern largest = Pattern::Op("ReduceMax", {x});
  Pattern shifted = x - largest;
  Pattern sum = Pattern::Op("ReduceSum", {Pattern::Op("Exp", {shifted})});
  Pattern log_softmax = shifted - Pattern::Op("Log", {sum});
};

// The axis of a reduction that has only one, and keeps it.
std::optional<int64_t> OnlyAxis(const Node& reduction) {
  const BoundNode bound(reduction);
  const RuleContext context(bound, /*running=*/false);
  if (!reduction.output()->tensor.has_rank() || !context.Known(1) ||
      !context.attributes().Flag("keepdims", true)) {
    return std::nullopt;
  }
  const AxisSet axes = ReducedAxes(context);
  if (axes.count() != 1) return std::nullopt;
  int64_t axis = 0;
  while (!axes[axis]) ++axis;
  return axis;
}

}  // namespace

void FuseLogSoftmax(Model& model, Node& node) {
  if (!node.Is("Sub")) return;
  static const Patterns kPatterns;
  const std::optional<Match> match = Match::Find(kPatterns.log_softmax, node);
  if (!match) return;
  const std::optional<int64_t> axis = OnlyAxis(*(*match)[kPatterns.largest]->producer);
  if (!axis || axis != OnlyAxis(*(*match)[kPatterns.sum]->producer)) return;
  Node fused = {.op = "LogSoftmax", .opset = 13, .inputs = {(*match)[kPatterns.x]}};
  fused.attribute_list.SetInt("axis", *axis);
  Replace(model, match->nodes(), std::move(fused));
}

}  // namespace tenon::core
