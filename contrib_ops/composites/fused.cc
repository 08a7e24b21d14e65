// ONNX Runtime's fused operators, taken apart. The optimizer fuses them again for each provider.

#include <algorithm>
#include <span>
#include <vector>

#include "core/compiler/composites/composite.h"

namespace tenon::core {
namespace {

Wire Transposed(Composite& c, Wire x, std::string_view side) {
  const bool moves_batch = c.attributes().Flag(Text("transBatch", side));
  const bool swaps = c.attributes().Flag(Text("trans", side));
  if ((!moves_batch && !swaps) || x.rank() < 2) return x;
  Dims order = FirstAxes(x.rank());
  if (moves_batch) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (swaps) std::swap(order[order.size() - 2], order.back());
  return c.Transpose(x, order);
}

}  // namespace

void ExpandGelu(Composite& c) {
  c.Return(c.Op("Gelu", {c.input(0) + c.input(1)},
                {{"approximate", c.node().op == "FastGelu" ? "tanh" : "none"}}));
}

void ExpandQuickGelu(Composite& c) {
  c.Return(c.Op("Swish", {c.input(0)}, {{"alpha", c.attributes().Float("alpha")}}));
}

void ExpandFusedConv(Composite& c) {
  const Wire sum = c.Op("Conv", {c.input(0), c.input(1), c.input(2)},
                        {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}) +
                   c.input(3);
  const Attributes attributes = c.attributes();
  if (attributes.Choose("activation", {"", "Clip", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu",
                                       "Sigmoid", "Tanh"}) == 0) {
    return c.Return(sum);
  }
  const std::string_view name = attributes.String("activation", "");
  const std::span<const float> given = attributes.Floats("activation_params");
  const size_t count = name == "LeakyRelu" ? 1 : name == "Clip" || name == "HardSigmoid" ? 2 : 0;
  Require(given.size() >= count, name, " needs ", count, " activation_params");
  if (name == "Clip") {
    return c.Return(c.Op(name, {sum, c.Like(given[0], sum), c.Like(given[1], sum)}));
  }
  if (count == 0) return c.Return(c.Op(name, {sum}));
  c.Return(c.Op(name, {sum}, {{"alpha", given[0]}, {"beta", given[count - 1]}}));
}

void ExpandFusedGemm(Composite& c) {
  const Wire product = c.Ops("Gemm", std::vector{c.input(0), c.input(1), c.input(2)},
                             {"alpha", "beta", "transA", "transB"}, 1, 13)[0];
  const Attributes attributes = c.attributes();
  if (attributes.Choose("activation",
                        {"", "Celu", "Elu", "HardSigmoid", "LeakyRelu", "ParametricSoftplus",
                         "Relu", "ScaledTanh", "Selu", "Sigmoid", "Softplus", "Softsign", "Tanh",
                         "ThresholdedRelu"}) == 0) {
    return c.Return(product);
  }
  c.Forget("alpha");
  c.Forget("beta");
  const auto own = [&](std::string_view name) {
    return c.attributes().Find(Text("activation_", name));
  };
  c.Return(c.Op(c.attributes().String("activation", ""), {product},
                {{"alpha", own("alpha")}, {"beta", own("beta")}, {"gamma", own("gamma")}}));
}

void ExpandFusedMatMul(Composite& c) {
  const Wire product =
      c.Op("MatMul", {Transposed(c, c.input(0), "A"), Transposed(c, c.input(1), "B")});
  const float alpha = c.attributes().Float("alpha");
  c.Return(alpha == 1 ? product : product * c.Like(alpha, product));
}

void ExpandGatedAdd(Composite& c) {
  if (c.input(3)) Fail(TENON_UNSUPPORTED, "gate_weight is not implemented");
  c.Return(c.input(0) + c.input(1) * c.input(2));
}

void ExpandScaledSilu(Composite& c) {
  const Wire x = c.Cast(c.input(0), kFloat32);
  const Wire scale =
      c.input(1) ? c.Cast(c.input(1), kFloat32) : c.Like(c.attributes().Float("alpha"), x);
  c.Return(c.Op("Swish", {c.Cast(x * scale, c.input(0).type())}));
}

void ExpandLinearAttentionGate(Composite& c) {
  const Wire rate = c.Op("Softplus", {c.Cast(c.input(0), kFloat32) + c.input(1)});
  c.Return(c.Cast(rate * c.input(2), c.input(0).type()));
  if (c.wants(1)) c.Return(c.Op("Sigmoid", {c.input(3)}), 1);
}

// The distance of each row of A from each row of B, by |a - b|^2 = |a|^2 + |b|^2 - 2 a b. Rounding
// may take that below zero.
void ExpandDistances(Composite& c) {
  const auto squares = [&](size_t index) {
    return c.Op("ReduceSumSquare", {c.input(index), c.Ints({1})}, {{"keepdims", 0}});
  };
  const Wire rest = c.Ops("Gemm", std::vector{c.input(0), c.input(1), squares(1)},
                          {{"alpha", -2.0F}, {"transB", 1}}, 1, 13)[0];
  const Wire square = c.Op("Relu", {rest + c.Unsqueeze(squares(0), {1})});
  const bool takes_root = c.attributes().Choose("metric", {"sqeuclidean", "euclidean"}) == 1;
  c.Return(takes_root ? c.Op("Sqrt", {square}) : square);
}

}  // namespace tenon::core
