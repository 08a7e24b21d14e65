// Translates tenon.FusedAttention into the kernel of attention.cl.

#include <algorithm>

#include "providers/opencl/kernels.h"

namespace tenon::opencl {
namespace {

// The limit on a head's size, which lets a query and its sums stay in registers.
constexpr int64_t kMaxHeadSize = 256;

// Mirrors the struct Attention in attention.cl.
struct Attention {
  cl_int4 q;
  cl_int4 k;
  cl_int4 v;
  cl_int4 mask;
  cl_int4 y;
  cl_int heads;
  cl_int queries;
  cl_int keys;
  float scale;
};

Dims OrderOf(const NodeView& node, std::string_view attribute) {
  return ResolvePermutation(node.attributes().Ints(attribute), 4);
}

cl_int4 Vector(Shape values) {
  return {{ToInt32(values[0]), ToInt32(values[1]), ToInt32(values[2]), ToInt32(values[3])}};
}

void Attend(const Launcher& node) {
  const auto strides = [&](size_t input, std::string_view attribute) {
    return Vector(
        Permute(BroadcastStrides(node.input(input).shape(), 4), OrderOf(node, attribute)));
  };
  // Find the sizes and strides of the result before y_perm transposes it.
  const Shape shape = node.output(0).shape();
  const Dims order = OrderOf(node, "y_perm");
  Dims sizes = shape;
  Dims steps = shape;
  for (size_t axis = 0; axis < 4; ++axis) {
    sizes[order[axis]] = shape[axis];
    steps[order[axis]] = Strides(shape)[axis];
  }
  const Attention attention = {
      .q = strides(0, "q_perm"),
      .k = strides(1, "k_perm"),
      .v = strides(2, "v_perm"),
      .mask = Vector(BroadcastStrides(node.input(3) ? node.input(3).shape() : Shape(), 4)),
      .y = Vector(steps),
      .heads = ToInt32(sizes[1]),
      .queries = ToInt32(sizes[2]),
      .keys = ToInt32(node.input(2).shape()[OrderOf(node, "v_perm")[2]]),
      .scale = node.attributes().Float("scale")};
  const auto items = static_cast<int64_t>(node.backend().tiles.queries);
  node.LaunchGroups(0, sizes[0] * sizes[1] * CeilDiv(sizes[2], items), attention);
}

}  // namespace

Translation TranslateAttention(const NodeView& node, const Tiles& tiles) {
  if (node.attributes().Int("group") != 1 || node.attributes().Flag("nan_to_zero")) {
    Decline("grouped heads and nan_to_zero run as separate nodes");
  }
  const auto width = [&](size_t input, std::string_view attribute) {
    const Shape shape = node.input(input).shape();
    const int64_t size = shape.size() == 4 ? shape[OrderOf(node, attribute)[3]] : kUnknown;
    if (size < 1 || size > kMaxHeadSize) {
      Decline("the heads must be known to have 1 to ", kMaxHeadSize, " elements");
    }
    return size;
  };
  const int64_t depth = width(0, "q_perm");
  const int64_t values = width(2, "v_perm");
  // Use at most half of the local memory, so that a second work-group can run while this one waits.
  const size_t keys =
      std::min<size_t>(32, tiles.local_bytes / 2 / (sizeof(float) * (depth + values + 8)));
  if (keys == 0) Decline("the device has too little local memory");
  const std::string defines = Define("DEPTH", depth) + Define("WIDTH", values) +
                              Define("KEYS", keys) + Define("ITEMS", tiles.queries);
  return Produce({{{{"attention"}, defines, {0, 1, 2, 3}, tiles.queries}}, Attend});
}

}  // namespace tenon::opencl
