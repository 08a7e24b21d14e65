#include "providers/dnnl/primitives/softmax.h"

#include <algorithm>
#include <tenon/geometry.hpp>

namespace tenon::onednn {

Tensor Softmax(Builder& builder, SoftmaxKind kind, const Tensor& x, size_t axis) {
  // Move the axis to the end, because RepairSoftmax works on contiguous rows.
  Dims order = FirstAxes(x.shape().size());
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  const Dims moved = Permute(x.shape(), order);
  const Dims dims = {x.count() / moved.back(), moved.back()};
  const Tensor rows = builder.Reshape(
      builder.MakePlain({Transposed(x.layout, order), x.buffer}, DataType::f32), dims);

  const algorithm method =
      kind == SoftmaxKind::kLogarithms ? algorithm::softmax_log : algorithm::softmax_accurate;
  const Tensor y = builder.Finish(Operation{
      dims, DataType::f32, {{DNNL_ARG_SRC, rows}}, [method](Request& request) {
        return dnnl::softmax_forward::primitive_desc(request.engine, kInference, method, request[0],
                                                     request[0], 1, request.attributes);
      }});
  builder.AddHostStep({rows, y}, [dims, kind](const HostCall& call) {
    RepairSoftmax(call.context, kind, {call.Floats(0).data(), dims[0], dims[1]},
                  call.Floats(1).data());
  });
  Tensor result = builder.Reshape(builder.MakePlain(y, x.type()), moved);
  result.layout = Transposed(result.layout, Inverse(order));
  return result;
}

}  // namespace tenon::onednn
