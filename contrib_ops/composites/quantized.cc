// The quantized operators of com.microsoft that need no kernel of their own.

#include <algorithm>
#include <vector>

#include "core/ops/composite.h"

namespace tenon::core {
namespace {

Wire Dequantized(Composite& c, size_t first) {
  return c.Op("DequantizeLinear", {c.input(first), c.input(first + 1), c.input(first + 2)});
}

Wire Quantized(Composite& c, Wire x, size_t scale) {
  return c.Op("QuantizeLinear", {x, c.input(scale), c.input(scale + 1)},
              {{"output_dtype", int{c.node().output()->type()}}});
}

}  // namespace

void ExpandQuantization(Composite& c) {
  c.Return(c.Op(c.node().op, {c.input(0), c.input(1), c.input(2)}, {"axis"}));
}

// QLinearX is X, between DequantizeLinear and QuantizeLinear.
void ExpandQLinear(Composite& c) {
  Wire x = Dequantized(c, 0);
  const bool moves = c.attributes().Flag("channels_last");
  Dims order = FirstAxes(moves ? x.rank() : 0);
  if (moves) {
    Require(order.size() > 2, "the input is no image");
    std::rotate(order.begin() + 1, order.end() - 1, order.end());
    x = c.Transpose(x, order);
    order = FirstAxes(order.size());
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  }
  const std::string_view op =
      std::string_view(c.node().op).substr(std::string_view("QLinear").size());
  const auto opset = static_cast<int>(std::clamp<int64_t>(c.attributes().Int("opset", 0), 0, 13));
  x = c.Ops(op, std::vector{x},
            {"alpha",
             "auto_pad",
             {"axis", c.attributes().Int("axis", -1)},
             "ceil_mode",
             "count_include_pad",
             "kernel_shape",
             "pads",
             "strides"},
            1, opset)[0];
  c.Return(Quantized(c, moves ? c.Transpose(x, order) : x, 3));
}

void ExpandQLinearConcat(Composite& c) {
  const size_t count = c.node().inputs.size();
  Require(count % 3 == 2, "expected a scale and a zero point with each tensor");
  std::vector<Wire> parts;
  for (size_t first = 2; first < count; first += 3) parts.push_back(Dequantized(c, first));
  c.Return(Quantized(c, c.Ops("Concat", parts, {"axis"}, 1)[0], 0));
}

void ExpandDynamicMatMul(Composite& c) {
  const std::vector<Wire> a = c.Ops("DynamicQuantizeLinear", std::vector{c.input(0)}, {}, 3);
  c.Return(c.Op("com.microsoft.MatMulIntegerToFloat",
                {a[0], c.input(1), a[1], c.input(2), a[2], c.input(3), c.input(4)}));
}

// The weights become floats, so the inputs and states need no rounding.
void ExpandQuantizedLstm(Composite& c) {
  const auto weights = [&](size_t index, size_t scale) {
    const auto by_column = [&](size_t i) {
      return c.Reshape(c.Cast(c.input(i), kFloat32), {0, 1, -1});
    };
    return c.Transpose((c.Cast(c.input(index), kFloat32) - by_column(scale + 1)) * by_column(scale),
                       {0, 2, 1});
  };
  const std::vector inputs = {c.input(0), weights(1, 8), weights(2, 10), c.input(3),
                              c.input(4), c.input(5),    c.input(6),     c.input(7)};
  const std::vector<Wire> results = c.Ops("LSTM", inputs,
                                          {"activation_alpha", "activation_beta", "activations",
                                           "clip", "direction", "hidden_size", "input_forget"},
                                          3);
  for (size_t i = 0; i < results.size(); ++i) c.Return(results[i], i);
}

}  // namespace tenon::core
