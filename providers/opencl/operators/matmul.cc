// Translates MatMul and Gemm.

#include "providers/opencl/kernels.h"
#include "providers/opencl/program/templates.h"

namespace tenon::opencl {
namespace {

// The walk that finds an operand's matrix, of `size` elements, for each product of the batch.
Walk Matrices(Shape shape, Shape batch, int64_t size) {
  Dims strides = BroadcastStrides(BatchAxes(shape), batch.size());
  for (int64_t& stride : strides) stride *= size;
  return {batch, strides};
}

void MatMul(const Launcher& node) {
  const Shape a = node.input(0).shape();
  const Shape b = node.input(1).shape();
  const int64_t columns = b.size() > 1 ? b.back() : 1;
  Product product = {ToInt32(node.output(0).count() / columns), ToInt32(columns),
                     ToInt32(a.back())};
  // If the right operand is a single matrix, the left operand's batch axes merge into its rows.
  if (ElementCount(BatchAxes(b)) == 1) return LaunchProduct(node, 1, product);
  const Dims batch = Broadcast(BatchAxes(a), BatchAxes(b));
  product.rows = ToInt32(product.rows / ElementCount(batch));
  product.a = Matrices(a, batch, product.rows * a.back());
  product.b = Matrices(b, batch, a.back() * columns);
  LaunchProduct(node, ElementCount(batch), product);
}

void Gemm(const Launcher& node) {
  const Attributes attributes = node.attributes();
  const Shape shape = node.output(0).shape();
  Product product = {.rows = ToInt32(shape[0]),
                     .columns = ToInt32(shape[1]),
                     .depth = ToInt32(node.input(0).shape()[attributes.Flag("transA") ? 0 : 1]),
                     .alpha = attributes.Float("alpha"),
                     .beta = attributes.Float("beta")};
  if (node.input(2)) product.d = Walk::Broadcasting(node.input(2).shape(), shape);
  LaunchProduct(node, 1, product);
}

}  // namespace

Translation TranslateMatMul(const NodeView& /*node*/, const Tiles& tiles) {
  return Produce({ProductTemplates(tiles, {{0, 1}}), MatMul});
}

Translation TranslateGemm(const NodeView& node, const Tiles& tiles) {
  const Attributes attributes = node.attributes();
  ProductForm form = {{0, 1}, attributes.Flag("transA"), attributes.Flag("transB")};
  if (attributes.Float("beta") != 0) form.inputs.push_back(2);
  return Produce({ProductTemplates(tiles, form), Gemm});
}

}  // namespace tenon::opencl
