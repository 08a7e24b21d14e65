// The early versions of operators, and the deprecated ones, in terms of their successors.

#include <algorithm>
#include <cctype>
#include <string>

#include "core/compiler/composites/composite.h"

namespace tenon::core {
namespace {

// Gives an operand trailing axes, so that its first one meets this axis of `target`.
Wire AlignAt(Composite& c, Wire operand, Wire target, int64_t axis) {
  Dims axes;
  const auto first = static_cast<int64_t>(ResolveAxis(axis, target.shape().size()));
  for (int64_t i = operand.rank(); first + i < target.rank(); ++i) axes.push_back(i);
  return c.Unsqueeze(operand, axes);
}

std::vector<Wire> AllInputs(Composite& c) {
  std::vector<Wire> inputs(c.node().inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = c.input(i);
  return inputs;
}

ElementType TypeNamed(std::string_view text) {
  std::string name(text);
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  if (name == "float" || name == "double") return name == "float" ? kFloat32 : kFloat64;
  for (auto type = kFloat32; Bits(type) != 0; type = static_cast<ElementType>(type + 1)) {
    if (Name(type) == name) return type;
  }
  Fail(TENON_INVALID_MODEL, "unknown element type \"", text, "\"");
}

}  // namespace

void ExpandOldBroadcast(Composite& c) {
  Wire b = c.input(1);
  if (c.attributes().Flag("broadcast") && c.attributes().Find("axis")) {
    b = AlignAt(c, b, c.input(0), c.attributes().Int("axis"));
  }
  c.Return(c.Op(c.node().op, {c.input(0), b}));
}

void ExpandOldPRelu(Composite& c) {
  const Wire x = c.input(0);
  const Wire slope = c.input(1);
  c.Return(c.Op("PRelu", {x, slope.rank() == 1 && x.rank() > 1 ? AlignAt(c, slope, x, 1) : slope}));
}

// Unless it is spatial, every element of an image has parameters of its own.
void ExpandOldBatchNorm(Composite& c) {
  std::vector<Wire> inputs = AllInputs(c);
  const bool is_spatial = c.attributes().Flag("spatial");
  for (size_t i = 0; i < inputs.size() && !is_spatial; ++i) {
    inputs[i] = i == 0 ? c.Op("Flatten", {inputs[i]}) : c.Reshape(inputs[i], {-1});
  }
  const bool trains = c.output_count() > 1 && !c.attributes().Flag("is_test");
  const std::vector<Wire> results =
      c.Ops("BatchNormalization", inputs, {"epsilon", "momentum"}, trains ? 5 : 1, 9);
  for (size_t i = 0; i < results.size(); ++i) {
    const Wire like = c.input(i == 0 ? 0 : 1);
    c.Return(is_spatial ? results[i] : c.Op("Reshape", {results[i], c.Sizes(like, 0)}), i);
  }
}

void ExpandOldCast(Composite& c) {
  c.Return(c.Cast(c.input(0), TypeNamed(c.attributes().String("to", ""))));
}

void ExpandOldConcat(Composite& c) {
  c.Return(c.Ops("Concat", AllInputs(c), {{"axis", c.attributes().Int("axis")}}, 1)[0]);
}

// Before it had a training mode as an input, Dropout was only ever run for inference.
void ExpandOldDropout(Composite& c) {
  const Wire x = c.input(0);
  c.Return(x);
  if (c.wants(1)) c.Return(c.Op("Expand", {c.Like(1, x), c.Sizes(x, 0)}), 1);
}

void ExpandOldPad(Composite& c) {
  c.Return(c.Ops("Pad", AllInputs(c), {"mode", "value", {"pads", c.attributes().Find("paddings")}},
                 1, 2)[0]);
}

void ExpandOldReshape(Composite& c) {
  c.Return(c.Reshape(c.input(0), c.attributes().Ints("shape")));
}

void ExpandOldSplit(Composite& c) {
  const std::vector<Wire> parts =
      c.Ops("Split", std::vector{c.input(0), c.Cast(c.input(1), kInt64)}, {"axis", "split"},
            c.node().outputs.size());
  for (size_t i = 0; i < parts.size(); ++i) c.Return(parts[i], i);
}

void ExpandOldTile(Composite& c) {
  const auto vector = [&](size_t index) { return c.Reshape(c.Cast(c.input(index), kInt64), {1}); };
  const Wire ones = c.Ints(Dims::Filled(c.input(0).rank(), 1));
  c.Return(c.Op("Tile", {c.input(0), c.Op("ScatterElements", {ones, vector(2), vector(1)})}));
}

void ExpandScatter(Composite& c) {
  c.Return(c.Ops("ScatterElements", AllInputs(c), {"axis"}, 1)[0]);
}

void ExpandUpsample(Composite& c) {
  const Attributes attributes = c.attributes();
  Wire scales = c.input(1);
  if (c.node().opset < 7) {
    const float list[] = {1, 1, attributes.Float("height_scale", 1),
                          attributes.Float("width_scale", 1)};
    scales = c.Constant(Tensor::Copy(kFloat32, Dims{4}, list));
  } else if (!scales) {
    scales = c.Constant(attributes.Find("scales"));
  }
  const bool is_nearest = attributes.Choose("mode", {"nearest", "linear", "bilinear"}) == 0;
  c.Return(c.Ops("Resize", std::vector{c.input(0), scales},
                 {{"mode", is_nearest ? "nearest" : "linear"}}, 1, 10)[0]);
}

}  // namespace tenon::core
