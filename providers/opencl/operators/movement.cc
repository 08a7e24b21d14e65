// Translates the operators that only move data: the strided copies, Gather and the views.

#include <algorithm>
#include <utility>
#include <vector>

#include "providers/opencl/kernels.h"
#include "providers/opencl/program/templates.h"

namespace tenon::opencl {
namespace {

size_t AxisOf(const NodeView& node) {
  return ResolveAxis(node.attributes().Int("axis"), node.output(0).rank());
}

// The walk over one part of a concatenation or a split. `whole` is viewed as a matrix whose rows
// span the axes from `axis` on, so a part is a block of columns. `start` is the number of elements
// in the earlier parts.
Walk Part(Shape whole, size_t axis, int64_t start, int64_t part_count) {
  const int64_t rows = ElementCount(whole.first(axis));
  return {Dims{rows, part_count / rows}, Dims{ElementCount(whole.subspan(axis)), 1}, start / rows};
}

void Join(const Launcher& node) {
  int64_t start = 0;
  for (size_t i = 0; i < node.input_count(); ++i) {
    const int64_t count = node.input(i).count();
    node.LaunchItems(i, count, Walk(), Part(node.output(0).shape(), AxisOf(node), start, count));
    start += count;
  }
}

// Gather checks its indices on the device, and reports a wrong one through the run's fault buffer.
void Gather(const Launcher& node) {
  const Shape shape = node.input(0).shape();
  const size_t axis = ResolveAxis(node.attributes().Int("axis"), shape.size());
  const auto [report, number] = node.run().RegisterReporter(
      node.name().empty() ? "a Gather node" : Text("node \"", node.name(), "\" (Gather)"));
  node.LaunchItems(0, node.output(0).count(), ToInt32(shape[axis]), ToInt32(node.input(1).count()),
                   ToInt32(ElementCount(shape.subspan(axis + 1))), report, number);
}

}  // namespace

Translation TranslateJoin(const NodeView& node, const Tiles& tiles) {
  Producer producer = {.launch = Join};
  for (size_t i = 0; i < node.input_count(); ++i) {
    producer.templates.push_back(CopyTemplate(tiles, i));
  }
  return Produce(std::move(producer));
}

Translation TranslateSplit(const NodeView& node, const Tiles& tiles) {
  std::vector<Producer> producers;
  producers.reserve(node.output_count());
  for (size_t part = 0; part < node.output_count(); ++part) {
    producers.push_back(Copy(tiles, 0, part, [part](const NodeView& split) {
      int64_t start = 0;
      for (size_t i = 0; i < part; ++i) start += split.output(i).count();
      return Part(split.input(0).shape(), AxisOf(split), start, split.output(part).count());
    }));
  }
  return producers;
}

Translation TranslateSlice(const NodeView& /*node*/, const Tiles& tiles) {
  return Produce(Copy(tiles, 0, 0, [](const NodeView& node) {
    const Slices slices(node);
    Dims strides = Strides(node.input(0).shape());
    int64_t start = 0;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      start += slices.starts[axis] * strides[axis];
      strides[axis] *= slices.steps[axis];
    }
    return Walk(slices.counts, strides, start);
  }));
}

Translation TranslateTranspose(const NodeView& /*node*/, const Tiles& tiles) {
  return Produce(Copy(tiles, 0, 0, [](const NodeView& node) {
    const Shape shape = node.input(0).shape();
    const Dims order = ResolvePermutation(node.attributes().Ints("perm"), shape.size());
    return Walk(node.output(0).shape(), Permute(Strides(shape), order));
  }));
}

Translation TranslateExpand(const NodeView& /*node*/, const Tiles& tiles) {
  return Produce(BroadcastingCopy(tiles));
}

Translation TranslateView(const NodeView& /*node*/, const Tiles& /*tiles*/) { return View(); }

Translation TranslateGather(const NodeView& /*node*/, const Tiles& tiles) {
  return Produce({{{{"gather"}, "", {0, 1}, tiles.group_size}}, Gather});
}

}  // namespace tenon::opencl
