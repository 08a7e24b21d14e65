// Translates Softmax, LogSoftmax, and the normalizations that compute their own mean and variance.

#include "providers/opencl/kernels.h"
#include "providers/opencl/program/templates.h"

namespace tenon::opencl {
namespace {

void Softmax(const Launcher& node) {
  const Shape shape = node.input(0).shape();
  const size_t axis = SoftmaxAxis(node);
  const int64_t size = node.opset() < 13 ? ElementCount(shape.subspan(axis)) : shape[axis];
  LaunchRows(node, node.input(0).count() / size, size,
             ToInt32(ElementCount(shape.subspan(axis)) / size));
}

void Normalize(const Launcher& node) {
  const Shape shape = node.input(0).shape();
  const int64_t count = node.input(0).count();
  const bool is_layer = node.op() == "LayerNormalization";
  int64_t rows = 0;
  if (is_layer) {
    rows = ElementCount(shape.first(ResolveAxis(node.attributes().Int("axis"), shape.size())));
  } else {
    rows = shape[0] *
           (node.op() == "GroupNormalization" ? node.attributes().Int("num_groups") : shape[1]);
  }
  const auto walk = [&](TensorView parameter) {
    if (!parameter) return Walk();
    if (is_layer) return Walk::Broadcasting(parameter.shape(), shape);
    const int64_t parts = parameter.count();  // One for each channel, or for each group.
    return Walk(Dims{shape[0], parts, count / shape[0] / parts}, Dims{0, 1, 0});
  };
  LaunchRows(node, rows, count / rows, node.attributes().Float("epsilon"), walk(node.input(1)),
             walk(node.input(2)));
}

}  // namespace

Translation TranslateSoftmax(const NodeView& node, const Tiles& tiles) {
  return Produce(
      {RowTemplates(tiles, "softmax", Define("LOGARITHM", node.op() == "LogSoftmax"), {0}),
       Softmax});
}

Translation TranslateNormalization(const NodeView& /*node*/, const Tiles& tiles) {
  return Produce({RowTemplates(tiles, "normalize", "", {0, 1, 2}), Normalize});
}

}  // namespace tenon::opencl
