// Operators that are short formulas.

#include <numbers>
#include <utility>
#include <vector>

#include "core/compiler/composites/composite.h"
#include "core/schema/shape_rule.h"

namespace tenon::core {

void ExpandBernoulli(Composite& c) {
  const Wire chance = c.Cast(c.input(0), kFloat64);
  const Wire draw = c.Op("RandomUniformLike", {chance}, {"seed"});
  c.Return(c.Cast(c.Op("Less", {draw, chance}), c.node().output()->type()));
}

void ExpandCosineWindow(Composite& c) {
  const Wire size = c.Cast(c.input(0), kFloat64);
  const auto number = [&](double value) { return c.Like(value, size); };
  const Wire period = c.attributes().Flag("periodic") ? size : size - number(1);
  const Wire angle = c.Iota(size) * number(2 * std::numbers::pi) / period;
  const Wire cosine = c.Op("Cos", {angle});
  const bool is_hann = c.node().op == "HannWindow";
  double alpha = is_hann ? 0.5 : 25.0 / 46;
  double beta = 1 - alpha;
  if (c.node().op == "HammingWindow" && c.node().opset >= 29) {
    alpha = c.attributes().Float("alpha");
    beta = c.attributes().Float("beta");
  }
  const Wire window =
      c.node().op == "BlackmanWindow"
          ? number(0.42) - number(0.5) * cosine + number(0.08) * c.Op("Cos", {angle + angle})
          : number(alpha) - number(beta) * cosine;
  c.Return(c.Cast(window, c.node().output()->type()));
}

// GeGLU and SwiGLU.
void ExpandGatedUnit(Composite& c) {
  const Wire gate = c.input(0);
  const Wire value = c.input(1);
  if (gate.has_rank() && value.has_rank()) {
    Require(MayEqual(gate.shape(), value.shape()), "the gate has shape ", gate.shape(),
            ", but the value has ", value.shape());
  }
  const Wire open =
      c.Op(c.node().op == "GeGLU" ? "Gelu" : "Swish", {c.Widened(gate)}, {"alpha", "approximate"});
  c.Return(c.Cast(open * c.Widened(value), gate.type()));
}

// From opset 29 on, A may have any rank. Its leading axes become the rows of one matrix, so
// providers and rewrites only ever see the Gemm of two matrices.
void ExpandGemmOfAnyRank(Composite& c) {
  const auto gemm = [&](Wire a, Wire addend, bool transposes) {
    return c.Ops("Gemm", std::vector{a, c.input(1), addend},
                 {"alpha", "beta", {"transA", transposes ? 1 : 0}, "transB"}, 1, 13)[0];
  };
  Wire a = c.input(0);
  Wire addend = c.input(2);
  const bool transposes = c.attributes().Flag("transA") && a.rank() > 1;
  if (a.has_rank() && a.rank() == 2) return c.Return(gemm(a, addend, transposes));
  if (transposes) {
    Dims order = FirstAxes(a.rank());
    std::swap(order[order.size() - 2], order.back());
    a = c.Transpose(a, order);
  }
  const int64_t columns = c.attributes().Flag("transB") ? 0 : 1;
  const Wire shape = c.Concat({c.Sizes(a, 0, -1), c.Sizes(c.input(1), columns, columns + 1)});
  const auto rows = [&](Wire x) { return c.Op("Flatten", {x}, {{"axis", -1}}); };
  if (addend && (!addend.has_rank() || addend.rank() > 1)) {
    addend = rows(c.Op("Expand", {addend, shape}));
  }
  c.Return(c.Op("Reshape", {gemm(rows(a), addend, false), shape}, {{"allowzero", 1}}));
}

void ExpandGlobalLpPool(Composite& c) {
  const Wire x = c.Widened(c.input(0));
  const double p =
      c.node().opset < 2 ? c.attributes().Float("p") : static_cast<double>(c.attributes().Int("p"));
  Require(p > 0 && x.rank() > 2, "expected a positive p and an image");
  const Wire powers = c.Op("Pow", {c.Op("Abs", {x}), c.Like(p, x)});
  const Wire sum = c.Op("ReduceSum", {powers, c.Ints(Shape(FirstAxes(x.rank())).subspan(2))});
  c.Return(c.Cast(c.Op("Pow", {sum, c.Scalar(1 / p, kFloat64)}), c.input(0).type()));
}

void ExpandLpNormalization(Composite& c) {
  const Wire x = c.Widened(c.input(0));
  const int64_t p = c.attributes().Int("p");
  Require(p == 1 || p == 2, "p is 1 or 2, not ", p);
  const Wire norm =
      c.Op(p == 1 ? "ReduceL1" : "ReduceL2", {x, c.Ints({c.attributes().Int("axis")})});
  const Wire y = x / c.Op("Where", {c.Op("Equal", {norm, c.Like(0, x)}), c.Like(1, x), norm});
  c.Return(c.Cast(y, c.input(0).type()));
}

// Epsilon is too small to hide an error in the mean, so the mean is corrected twice. After the
// first correction it is exactly the value of constant data. The second takes out what no float
// near a large mean can hold.
void ExpandMeanVariance(Composite& c) {
  const Wire x = c.Widened(c.input(0));
  const Wire axes =
      c.Ints(c.attributes().Find("axes") ? Dims(c.attributes().Ints("axes")) : Dims{0, 2, 3});
  const auto mean = [&](Wire values) { return c.Op("ReduceMean", {values, axes}); };
  const Wire estimate = mean(x);
  const Wire near_zero = x - (estimate + mean(x - estimate));
  const Wire centred = near_zero - mean(near_zero);
  const Wire deviation = c.Op("Sqrt", {mean(centred * centred)});
  const Wire y = centred / (deviation + c.Like(c.attributes().Float("epsilon"), x));
  c.Return(c.Cast(y, c.input(0).type()));
}

void ExpandShrink(Composite& c) {
  const ElementType type = c.input(0).type();
  const Wire x = type == kFloat32 ? c.input(0) : c.Cast(c.input(0), kFloat64);
  const Wire bias = c.Like(c.attributes().Float("bias"), x);
  const float limit = c.attributes().Float("lambd");
  const Wire upper =
      c.Op("Where", {c.Op("Greater", {x, c.Like(limit, x)}), x - bias, c.Like(0, x)});
  c.Return(c.Cast(c.Op("Where", {c.Op("Less", {x, c.Like(-limit, x)}), x + bias, upper}), type));
}

}  // namespace tenon::core
