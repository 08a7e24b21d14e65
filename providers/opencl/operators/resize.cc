// Translates nearest and linear Resize into the kernel of resize.cl.

#include <algorithm>
#include <cmath>
#include <tenon/resampling.hpp>
#include <vector>

#include "providers/opencl/kernels.h"

namespace tenon::opencl {
namespace {

// Mirrors the struct Sample in resize.cl.
struct Sample {
  int32_t first;
  int32_t step;
  float share;
};

Sample SampleOf(const Resampling& resampling, size_t axis, int64_t index, int64_t stride) {
  if (resampling.filter == Resampling::Filter::kNearest) {
    return {ToInt32(resampling.Nearest(axis, index) * stride), 0, 0};
  }
  const double position = std::clamp(resampling.Position(axis, index), 0.0,
                                     static_cast<double>(resampling.input[axis] - 1));
  const double first = std::floor(position);
  return {ToInt32(static_cast<int64_t>(first) * stride), ToInt32(stride),
          static_cast<float>(position - first)};
}

void Resize(const Launcher& node) {
  const Resampling resampling(node);
  const size_t rank = resampling.input.size();
  const Dims strides = Strides(resampling.input);
  std::vector<Sample> table(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    table[rank - 1 - axis] = {ToInt32(std::ssize(table)), ToInt32(resampling.output[axis]), 0};
    for (int64_t index = 0; index < resampling.output[axis]; ++index) {
      table.push_back(SampleOf(resampling, axis, index, strides[axis]));
    }
  }
  const size_t bytes = table.size() * sizeof(Sample);
  const BufferPool::Lease buffer = node.backend().pool.Take(bytes);
  node.backend().queue.Upload(buffer.get(), table.data(), bytes);
  node.LaunchItems(0, node.output(0).count(), buffer.get());
}

}  // namespace

Translation TranslateResize(const NodeView& node, const Tiles& tiles) {
  const Attributes attributes = node.attributes();
  if (attributes.String("mode") == "cubic" || attributes.Flag("antialias") ||
      attributes.String("coordinate_transformation_mode") == "tf_crop_and_resize") {
    Decline("no kernel for the cubic filter, antialiasing or cropping");
  }
  if (node.input(0).rank() == 0) Decline("the input must be known to have axes");
  return Produce(
      {{{{"resize"}, Define("AXES", node.input(0).rank()), {0}, tiles.group_size}}, Resize});
}

}  // namespace tenon::opencl
