// Gather, which checks its indices on the device.

#include "providers/opencl/kernels.h"

namespace tenon::opencl {
namespace {

// Gather checks its indices on the device, and reports a wrong one through the run's fault buffer.
void Gather(const Launcher& node) {
  const Shape shape = node.input(0).shape();
  const size_t axis = ResolveAxis(node.attributes().Int("axis", 0), shape.size());
  const auto [report, number] = node.run().RegisterReporter(
      node.name().empty() ? "a Gather node" : Text("node \"", node.name(), "\" (Gather)"));
  node.LaunchItems(0, node.output(0).count(), ToInt32(shape[axis]), ToInt32(node.input(1).count()),
                   ToInt32(ElementCount(shape.subspan(axis + 1))), report, number);
}

}  // namespace

Translation TranslateGather(const NodeView& /*node*/, const Tiles& tiles) {
  return Produce({{{{"gather"}, "", {0, 1}, tiles.group_size}}, Gather});
}

}  // namespace tenon::opencl
