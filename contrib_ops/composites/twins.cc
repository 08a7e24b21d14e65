// Operators of com.microsoft that are close to a standard one, or to one that Tenon has a kernel
// for.

#include <algorithm>
#include <vector>

#include "core/compiler/composites/composite.h"

namespace tenon::core {

// With channels_last, any number of axes after the sequence hold the channels.
void ExpandDilatedCausalConv(Composite& c) {
  const Attributes attributes = c.attributes();
  for (const char* name : {"input_channel_offset", "input_channels", "state_length",
                           "state_update_capacity", "state_window"}) {
    if (attributes.Flag(name)) Fail(TENON_UNSUPPORTED, name, " is not implemented");
  }
  const int64_t are_last = attributes.Int("channels_last");
  const int64_t state_layout = attributes.Int("state_channels_last");
  if (attributes.Int("ndim") != 1 || (state_layout != -1 && state_layout != are_last)) {
    Fail(TENON_UNSUPPORTED,
         "only one axis, and one layout for the input and the state, are implemented");
  }
  const auto channels_first = [&](Wire x) {
    if (!x || are_last == 0) return x;
    const Wire shape = c.Concat({c.Ints({0, 0}), c.Sizes(c.input(1), 0, 1)});
    return c.Transpose(c.Op("Reshape", {x, shape}), {0, 2, 1});
  };
  const std::vector inputs = {channels_first(c.input(0)), c.input(1), c.input(2),
                              channels_first(c.input(3))};
  const std::vector<Wire> results =
      c.Ops("CausalConvWithState", inputs, {"activation", "dilation"}, 2);
  for (size_t i = 0; i < results.size(); ++i) {
    c.Return(are_last == 0 ? results[i]
                           : c.Op("Reshape", {c.Transpose(results[i], {0, 2, 1}),
                                              c.Concat({c.Ints({0, 0}), c.Sizes(c.input(0), 2)})}),
             i);
  }
}

// The pads of a transposed convolution crop its result.
void ExpandDynamicConvTranspose(Composite& c) {
  const Wire y =
      c.Op("ConvTranspose", {c.input(0), c.input(1), c.input(3)},
           {"auto_pad", "dilations", "group", "kernel_shape", "output_padding", "strides"});
  if (!c.input(2) || c.attributes().String("auto_pad", "").starts_with("SAME")) return c.Return(y);
  Dims space;
  for (int64_t axis = 2; axis < c.input(1).rank(); ++axis) space.push_back(axis);
  c.Return(c.Op("Pad", {y, c.Op("Neg", {c.input(2)}), Wire(), c.Ints(space)}));
}

void ExpandExpandDims(Composite& c) {
  c.Return(c.Op("Unsqueeze", {c.input(0), c.Reshape(c.Cast(c.input(1), kInt64), {1})}));
}

void ExpandMicrosoftGatherND(Composite& c) {
  c.Return(c.Op("GatherND", {c.input(0), c.Cast(c.input(1), kInt64)}));
}

// The modes have the names of opset 16.
void ExpandMicrosoftGridSample(Composite& c) {
  c.Return(c.Ops("GridSample", std::vector{c.input(0), c.input(1)},
                 {"align_corners", "mode", "padding_mode"}, 1, 16)[0]);
}

void ExpandMurmurHash3(Composite& c) {
  const Wire hashes = c.Op("tenon.Murmur", {c.input(0)}, {"seed"});
  c.Return(c.attributes().Flag("positive") ? hashes : c.Cast(hashes, kInt32));
}

void ExpandMicrosoftPad(Composite& c) {
  const Wire value = c.input(2) ? c.Reshape(c.input(2), {}) : Wire();
  c.Return(c.Op("Pad", {c.input(0), c.Reshape(c.input(1), {-1}), value}, {"mode"}));
}

void ExpandMicrosoftRange(Composite& c) {
  const auto scalar = [&](size_t index) { return c.Reshape(c.input(index), {}); };
  c.Return(c.Op("Range", {scalar(0), scalar(1), c.input(2) ? scalar(2) : c.Like(1, c.input(0))}));
}

void ExpandMicrosoftTrilu(Composite& c) {
  c.Return(c.Op("Trilu", {c.input(0), c.input(1) ? c.Reshape(c.input(1), {}) : Wire()}, {"upper"}));
}

// The windows take the place of the axis, and the elements of each lie along a new last one.
void ExpandUnfoldTensor(Composite& c) {
  const Wire x = c.input(0);
  const auto axis = static_cast<int64_t>(ResolveAxis(c.attributes().Int("dim"), x.rank()));
  const int64_t size = c.attributes().Int("size");
  const int64_t step = c.attributes().Int("step");
  Require(size > 0 && step > 0, "the size or the step is not positive");
  const Wire limit = c.Reshape(c.Sizes(x, axis, axis + 1) - c.Ints({size - 1}), {});
  // A window that is longer than the axis is kept, so that Gather refuses it.
  const Wire one = c.Scalar(1, kInt64);
  const Wire starts =
      c.Op("Range", {c.Like(0, one), c.Op("Max", {limit, one}), c.Reshape(c.Ints({step}), {})});
  const Wire windows =
      c.Op("Gather", {x, c.Unsqueeze(starts, {1}) + c.Iota(c.Ints({size}))}, {{"axis", axis}});
  Dims order = FirstAxes(x.rank() + 1);
  std::rotate(order.begin() + axis + 1, order.begin() + axis + 2, order.end());
  c.Return(c.Transpose(windows, order));
}

// The values come in the order of their first occurrences.
void ExpandMicrosoftUnique(Composite& c) {
  const std::vector<Wire> results = c.Ops("Unique", std::vector{c.input(0)}, {{"sorted", 0}}, 4);
  c.Return(results[0]);
  c.Return(results[2], 1);
  c.Return(results[3], 2);
}

}  // namespace tenon::core
