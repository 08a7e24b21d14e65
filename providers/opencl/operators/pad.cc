// Translates Pad into the kernel of pad.cl.

#include <algorithm>
#include <array>

#include "providers/opencl/kernels.h"

namespace tenon::opencl {
namespace {

// Mirrors the struct Padding in pad.cl.
struct DevicePadding {
  struct Axis {
    int32_t output;
    int32_t before;
    int32_t size;
    int32_t stride;
  };

  int32_t start = 0;
  int32_t rank = 0;
  std::array<Axis, Walk::kMaxAxes> axes{};
};

std::string_view ModeOf(const NodeView& node) { return node.attributes().String("mode"); }

void Pad(const Launcher& node) {
  const Padding padding(node);
  const Shape shape = node.input(0).shape();
  const Dims strides = Strides(shape);
  DevicePadding device;
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t cut = std::max<int64_t>(-padding.before[axis], 0);
    const int64_t kept = shape[axis] - cut - std::max<int64_t>(-padding.after[axis], 0);
    Require(ModeOf(node) == "constant" || kept > 0, "there is nothing to pad from in mode ",
            ModeOf(node));
    if (kept > 0) device.start = ToInt32(device.start + cut * strides[axis]);
    device.axes[device.rank++] = {ToInt32(node.output(0).shape()[axis]),
                                  ToInt32(padding.before[axis] + cut), ToInt32(kept),
                                  ToInt32(strides[axis])};
  }
  node.LaunchItems(0, node.output(0).count(), device);
}

}  // namespace

Translation TranslatePad(const NodeView& node, const Tiles& tiles) {
  if (!node.input(0).has_rank()) Decline("the input's rank is not known");
  constexpr std::array<std::string_view, 4> kModes = {"constant", "edge", "reflect", "wrap"};
  const auto* mode = std::ranges::find(kModes, ModeOf(node));
  if (mode == kModes.end()) Decline("unknown mode \"", ModeOf(node), "\"");
  const std::string fill = node.input(2) ? "LOAD1(0)" : Literal(node.attributes().Float("value"));
  const std::string defines = Define("SOURCE", "pad_", *mode) + Define("FILL", "(Value)", fill);
  return Produce({{{{"pad"}, defines, {0, 2}, tiles.group_size}}, Pad});
}

}  // namespace tenon::opencl
