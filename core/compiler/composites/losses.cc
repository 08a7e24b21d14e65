// The loss functions.

#include "core/compiler/composites/composite.h"

namespace tenon::core {

void ExpandLikelihood(Composite& c) {
  const Wire x = c.Widened(c.input(0));
  Wire target = c.Cast(c.input(1), kInt64);
  const Wire zero = c.Like(0, x);
  const Wire is_ignored =
      c.attributes().Find("ignore_index")
          ? c.Op("Equal", {target, c.Constant(c.attributes().Find("ignore_index"))})
          : Wire();
  const auto unless_ignored = [&](Wire value, Wire otherwise) {
    return is_ignored ? c.Op("Where", {is_ignored, otherwise, value}) : value;
  };
  target = unless_ignored(target, c.Like(0, target));
  const Wire picked = c.Op("GatherElements", {x, c.Unsqueeze(target, {1})}, {{"axis", 1}});
  const Wire weight = c.input(2) ? c.Op("Gather", {c.Widened(c.input(2)), target})
                                 : c.Op("Expand", {c.Like(1, x), c.Sizes(target, 0)});
  const Wire loss =
      unless_ignored(c.Op("Neg", {c.Op("Squeeze", {picked, c.Ints({1})})}) * weight, zero);
  const auto total = [&](Wire value) { return c.Op("ReduceSum", {value}, {{"keepdims", 0}}); };
  const size_t reduction = c.attributes().Choose("reduction", {"mean", "sum", "none"});
  Wire result = reduction == 2 ? loss : total(loss);
  if (reduction == 0) result = result / total(unless_ignored(weight, zero));
  c.Return(c.Cast(result, c.input(0).type()));
}

void ExpandCrossEntropy(Composite& c) {
  const Wire logarithms = c.Op("LogSoftmax", {c.input(0)}, {{"axis", 1}});
  c.Return(c.Op("NegativeLogLikelihoodLoss", {logarithms, c.input(1), c.input(2)},
                {"ignore_index", "reduction"}));
  c.Return(logarithms, 1);
}

}  // namespace tenon::core
