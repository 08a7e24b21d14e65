// MaxPool and AveragePool.

#include "providers/opencl/kernels.h"
#include "providers/opencl/program/window.h"

namespace tenon::opencl {
namespace {

void Pool(const Launcher& node) {
  const Window window(node.attributes(), Image(node).space);
  node.LaunchItems(0, node.output(0).count(), DeviceWindow(window),
                   cl_int{node.attributes().Flag("count_include_pad")});
}

}  // namespace

Translation TranslatePool(const NodeView& node, const Tiles& tiles) {
  const std::string defines =
      WindowDefines(node, node.attributes().Ints("kernel_shape"), /*transposed=*/false) +
      Define("MAXIMUM", node.op() == "MaxPool");
  return Produce({{{{"window", "pool"}, defines, {0}, tiles.group_size}}, Pool});
}

}  // namespace tenon::opencl
