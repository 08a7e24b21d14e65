#include "providers/dnnl/primitives/reductions.h"

#include <algorithm>
#include <tenon/geometry.hpp>
#include <utility>

#include "providers/dnnl/plan/pointwise.h"
#include "providers/dnnl/primitives/joins.h"
#include "providers/dnnl/primitives/windows.h"

namespace tenon::onednn {
namespace {

using enum dnnl::algorithm;

Operation WholePool(algorithm kind, const Tensor& x) {
  const Dims space = Shape(x.shape()).subspan(2);
  return Pooling(kind, x, Window(Attributes({}), space, space));
}

Result SumShortRows(const Tensor& rows) {
  if (rows.shape()[1] == 1) return rows;
  return Operation{
      {rows.shape()[0], 1}, DataType::f32, {{DNNL_ARG_SRC, rows}}, [](Request& request) {
        return dnnl::reduction::primitive_desc(request.engine, reduction_sum, request[0],
                                               request.result, 0, 0, request.attributes);
      }};
}

}  // namespace

std::optional<Operation> GlobalPool(Builder& builder, algorithm kind, const Tensor& x,
                                    AxisSet axes) {
  const Dims shape = x.shape();
  if (shape.size() < 3 || axes != SpatialAxes(shape.size()) || IsPlain(x.layout)) {
    return std::nullopt;
  }
  const Shape space = Shape(shape).subspan(2);
  const bool is_short = kind == pooling_max || ElementCount(space) <= kLongestSum;
  const int64_t lines = ElementCount(space) / space.back();
  Operation pool = WholePool(kind, x);
  if ((!is_short && std::max(space.back(), lines) > kLongestSum) ||
      builder.SpeedOf(pool) != Speed::kTuned || !builder.AssumeSafe(x)) {
    return std::nullopt;
  }
  if (is_short) return pool;

  // The image is too large for one sum, so average each line first, and then the lines.
  Dims line = Dims::Filled(space.size(), 1);
  line.back() = space.back();
  return WholePool(kind, builder.Finish(Pooling(kind, x, Window(Attributes({}), space, line))));
}

// oneDNN reduces quickly only along the last axis, so the reduced axes are moved there.
Tensor RowsAlong(Builder& builder, const Tensor& x, AxisSet axes) {
  Dims order = FirstAxes(x.shape().size());
  std::ranges::stable_partition(order, [&](int64_t axis) { return !axes[axis]; });
  const Tensor sorted = builder.MakePlain({Transposed(x.layout, order), x.buffer}, DataType::f32);
  const int64_t length = ElementCount(Shape(sorted.shape()).last(axes.count()));
  return builder.Reshape(sorted, Dims{x.count() / length, length});
}

// A long row is summed in pieces of kLongestSum elements, and the pieces' sums are then added.
Result SumRows(Builder& builder, const Tensor& rows) {
  const int64_t count = rows.shape()[0];
  const int64_t length = rows.shape()[1];
  if (length <= kLongestSum) return SumShortRows(rows);
  const int64_t pieces = length / kLongestSum;
  const int64_t rest = length % kLongestSum;
  const Tensor cut =
      builder.Reshape(Slice(builder, rows, 1, 0, length - rest), Dims{count * pieces, kLongestSum});
  const Tensor sums = builder.Finish(SumRows(builder, cut));
  Result total = SumRows(builder, builder.Reshape(sums, Dims{count, pieces}));
  if (rest == 0) return total;
  const Tensor last =
      builder.Finish(SumRows(builder, Slice(builder, rows, 1, length - rest, rest)));
  return Binary(builder, binary_add, builder.Finish(std::move(total)), last, DataType::f32);
}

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
