// Operators that are short formulas.

#include <numbers>

#include "core/ops/composite.h"

namespace tenon::core {

void ExpandBernoulli(Composite& c) {
  const Wire chance = c.Cast(c.input(0), kFloat64);
  const Wire draw = c.Op("RandomUniformLike", {chance}, {"seed"});
  c.Return(c.Cast(c.Op("Less", {draw, chance}), c.node().output()->type()));
}

void ExpandCosineWindow(Composite& c) {
  const Wire size = c.Cast(c.input(0), kFloat64);
  const auto number = [&](double value) { return c.Like(value, size); };
  const Wire period = c.attributes().Flag("periodic", true) ? size : size - number(1);
  const Wire angle = c.Iota(size) * number(2 * std::numbers::pi) / period;
  const Wire cosine = c.Op("Cos", {angle});
  const double level = c.node().op == "HannWindow" ? 0.5 : 25.0 / 46;
  const Wire window =
      c.node().op == "BlackmanWindow"
          ? number(0.42) - number(0.5) * cosine + number(0.08) * c.Op("Cos", {angle + angle})
          : number(level) - number(1 - level) * cosine;
  c.Return(c.Cast(window, c.node().output()->type()));
}

void ExpandGlobalLpPool(Composite& c) {
  const Wire x = c.input(0);
  const double p = c.node().opset < 2 ? c.attributes().Float("p", 2)
                                      : static_cast<double>(c.attributes().Int("p", 2));
  Require(p > 0 && x.rank() > 2, "expected a positive p and an image");
  const Wire powers = c.Op("Pow", {c.Op("Abs", {x}), c.Like(p, x)});
  const Wire sum = c.Op("ReduceSum", {powers, c.Ints(Shape(FirstAxes(x.rank())).subspan(2))});
  c.Return(c.Op("Pow", {sum, c.Scalar(1 / p, kFloat64)}));
}

void ExpandLpNormalization(Composite& c) {
  const Wire x = c.input(0);
  const int64_t p = c.attributes().Int("p", 2);
  Require(p == 1 || p == 2, "p is 1 or 2, not ", p);
  const Wire norm =
      c.Op(p == 1 ? "ReduceL1" : "ReduceL2", {x, c.Ints({c.attributes().Int("axis", -1)})});
  c.Return(x / c.Op("Where", {c.Op("Equal", {norm, c.Like(0, x)}), c.Like(1, x), norm}));
}

void ExpandMeanVariance(Composite& c) {
  const Wire x = c.input(0);
  const Wire axes =
      c.Ints(c.attributes().Find("axes") ? Dims(c.attributes().Ints("axes")) : Dims{0, 2, 3});
  const Wire centred = x - c.Op("ReduceMean", {x, axes});
  c.Return(centred /
           (c.Op("Sqrt", {c.Op("ReduceMean", {centred * centred, axes})}) + c.Like(1e-9, x)));
}

void ExpandShrink(Composite& c) {
  const ElementType type = c.input(0).type();
  const Wire x = type == kFloat32 ? c.input(0) : c.Cast(c.input(0), kFloat64);
  const Wire bias = c.Like(c.attributes().Float("bias", 0), x);
  const float limit = c.attributes().Float("lambd", 0.5F);
  const Wire upper =
      c.Op("Where", {c.Op("Greater", {x, c.Like(limit, x)}), x - bias, c.Like(0, x)});
  c.Return(c.Cast(c.Op("Where", {c.Op("Less", {x, c.Like(-limit, x)}), x + bias, upper}), type));
}

}  // namespace tenon::core
