// Softmax and LogSoftmax.

#include "providers/dnnl/primitives/softmax.h"

#include "providers/dnnl/kernels.h"

namespace tenon::onednn {

Result TranslateSoftmax(Node& node) {
  Builder& builder = node.builder();
  const SoftmaxKind kind =
      node.op() == "Softmax" ? SoftmaxKind::kProbabilities : SoftmaxKind::kLogarithms;
  const size_t axis = SoftmaxAxis(node);
  const Tensor x = node.Input(0);
  if (node.opset() >= 13) return Softmax(builder, kind, x, axis);
  const int64_t rows = ElementCount(Shape(x.shape()).first(axis));
  return Softmax(builder, kind, builder.Reshape(x, Dims{rows, x.count() / rows}), 1);
}

}  // namespace tenon::onednn
