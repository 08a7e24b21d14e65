// The quantized operators of com.microsoft that need no kernel of their own.

#include <algorithm>
#include <vector>

#include "core/compiler/composites/composite.h"

namespace tenon::core {
namespace {

Wire Dequantized(Composite& c, size_t first) {
  return c.Op("DequantizeLinear", {c.input(first), c.input(first + 1), c.input(first + 2)});
}

Wire Quantized(Composite& c, Wire x, size_t scale) {
  return c.Op("QuantizeLinear", {x, c.input(scale), c.input(scale + 1)},
              {{"output_dtype", int{c.node().output()->type()}}});
}

// Applies `formula`, which takes and gives images with their channels first, to an image that may
// have them last.
template <class Formula>
Wire WithChannels(Composite& c, bool are_last, Wire x, const Formula& formula) {
  if (!are_last) return formula(x);
  Dims first = FirstAxes(x.rank());
  Dims last = first;
  Require(first.size() > 2, "the input is no image");
  std::rotate(first.begin() + 1, first.end() - 1, first.end());
  std::rotate(last.begin() + 1, last.begin() + 2, last.end());
  return c.Transpose(formula(c.Transpose(x, first)), last);
}

// With count_include_pad, the quantized pool divides by the size of its whole window, also where
// ceil_mode takes that past the padding. More padding gives the same windows without ceil_mode.
Dims PadsOfWholeWindows(const Attributes& attributes) {
  const Shape kernel = attributes.Ints("kernel_shape");
  const Shape strides = attributes.Ints("strides");
  Dims pads = attributes.Ints("pads");
  if (pads.empty()) pads = Dims::Filled(2 * kernel.size(), 0);
  Require(pads.size() == 2 * kernel.size() && (strides.empty() || strides.size() == kernel.size()),
          "pads ", pads, " or strides ", strides, " do not fit a kernel of shape ", kernel);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    int64_t& end = pads[kernel.size() + axis];
    if (end >= 0 && end < kernel[axis] && strides[axis] > 0) {
      end += std::min(strides[axis], kernel[axis] - end) - 1;
    }
  }
  return pads;
}

}  // namespace

void ExpandQuantization(Composite& c) {
  c.Return(c.Op(c.node().op, {c.input(0), c.input(1), c.input(2)}, {"axis"}));
}

// QLinearX is X, between DequantizeLinear and QuantizeLinear.
void ExpandQLinear(Composite& c) {
  const std::string_view op =
      std::string_view(c.node().op).substr(std::string_view("QLinear").size());
  const auto opset = static_cast<int>(std::clamp<int64_t>(c.attributes().Int("opset", 0), 0, 13));
  const auto apply = [&](Wire x) {
    const Attributes attributes = c.attributes();
    if (attributes.Flag("count_include_pad") && attributes.Flag("ceil_mode") &&
        attributes.String("auto_pad", "NOTSET") == "NOTSET") {
      return c.Op(op, {x},
                  {"count_include_pad",
                   "kernel_shape",
                   "strides",
                   {"pads", PadsOfWholeWindows(attributes)}});
    }
    return c.Ops(op, std::vector{x},
                 {"alpha",
                  "auto_pad",
                  {"axis", c.attributes().Int("axis", -1)},
                  "ceil_mode",
                  "count_include_pad",
                  "kernel_shape",
                  "pads",
                  "strides"},
                 1, opset)[0];
  };
  const bool are_last = c.attributes().Flag("channels_last");
  c.Return(Quantized(c, WithChannels(c, are_last, Dequantized(c, 0), apply), 3));
}

void ExpandQLinearWhere(Composite& c) {
  c.Return(Quantized(c, c.Op("Where", {c.input(0), Dequantized(c, 1), Dequantized(c, 4)}), 7));
}

void ExpandQLinearConv(Composite& c) {
  c.Return(WithChannels(c, c.attributes().Flag("channels_last"), c.input(0), [&](Wire x) {
    std::vector inputs = {x};
    for (size_t i = 1; i < c.node().inputs.size(); ++i) inputs.push_back(c.input(i));
    return c.Ops("QLinearConv", inputs,
                 {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}, 1)[0];
  }));
}

void ExpandNhwcMaxPool(Composite& c) {
  c.Return(WithChannels(c, /*are_last=*/true, c.input(0), [&](Wire x) {
    return c.Op("MaxPool", {x},
                {"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "strides"});
  }));
}

void ExpandMatMulInteger16(Composite& c) {
  c.Return(c.Op("MatMul", {c.Cast(c.input(0), kInt32), c.Cast(c.input(1), kInt32)}));
}

void ExpandQLinearConcat(Composite& c) {
  const size_t count = c.node().inputs.size();
  Require(count % 3 == 2, "expected a scale and a zero point with each tensor");
  std::vector<Wire> parts;
  for (size_t first = 2; first < count; first += 3) {
    parts.push_back(Quantized(c, Dequantized(c, first), 0));
  }
  c.Return(c.Ops("Concat", parts, {"axis"}, 1)[0]);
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
