#include "providers/dnnl/primitives/reductions.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "providers/dnnl/plan/pointwise.h"
#include "providers/dnnl/primitives/windows.h"

namespace tenon::onednn {
namespace {

using enum dnnl::algorithm;

Operation GlobalPool(algorithm kind, const Tensor& x) {
  const Dims space = Shape(x.shape()).subspan(2);
  return Pooling(kind, x, Window(Attributes({}), space, space));
}

// A pool reads an image in a convolution's layout, which the reduction primitive does not.
std::optional<Operation> AsPool(Builder& builder, algorithm reduction, const Tensor& x,
                                AxisSet axes) {
  const Dims shape = x.shape();
  if ((reduction != reduction_mean && reduction != reduction_max) || shape.size() < 3 ||
      axes != SpatialAxes(shape.size()) || IsPlain(x.layout)) {
    return std::nullopt;
  }
  const algorithm kind = reduction == reduction_max ? pooling_max : pooling_avg_exclude_padding;
  Operation pool = GlobalPool(kind, x);
  if (builder.SpeedOf(pool) != Speed::kTuned) return std::nullopt;
  const Shape space = Shape(shape).subspan(2);
  if (kind == pooling_max || ElementCount(space) <= kLongestSum) return pool;

  // The mean of the lines' means.
  if (std::max(space.back(), ElementCount(space) / space.back()) > kLongestSum) return std::nullopt;
  Dims line = Dims::Filled(space.size(), 1);
  line.back() = space.back();
  return GlobalPool(kind, builder.Finish(Pooling(kind, x, Window(Attributes({}), space, line))));
}

// From a plain matrix to a column.
Result ReduceRows(Builder& builder, algorithm kind, const Tensor& rows, DataType type) {
  if (rows.shape()[1] == 1) return builder.MakePlain(rows, type);
  return Operation{{rows.shape()[0], 1}, type, {{DNNL_ARG_SRC, rows}}, [kind](Request& request) {
                     return dnnl::reduction::primitive_desc(request.engine, kind, request[0],
                                                            request.result, 0, 0,
                                                            request.attributes);
                   }};
}

// Sums pieces of the rows, and then the pieces' sums.
Result SumRows(Builder& builder, const Tensor& rows) {
  const int64_t count = rows.shape()[0];
  const int64_t length = rows.shape()[1];
  if (length <= kLongestSum) return ReduceRows(builder, reduction_sum, rows, DataType::f32);
  const auto columns = [&](int64_t first, int64_t width) {
    return builder.MakePlain({rows.layout.submemory_desc({count, width}, {0, first}), rows.buffer},
                             rows.type());
  };
  const int64_t pieces = length / kLongestSum;
  const int64_t rest = length % kLongestSum;
  const Tensor cut = builder.Reshape(columns(0, length - rest), Dims{count * pieces, kLongestSum});
  const Tensor sums = builder.Finish(SumRows(builder, cut));
  Result total = SumRows(builder, builder.Reshape(sums, Dims{count, pieces}));
  if (rest == 0) return total;
  const Tensor last = builder.Finish(SumRows(builder, columns(length - rest, rest)));
  return Binary(builder, binary_add, builder.Finish(std::move(total)), last, DataType::f32);
}

}  // namespace

// oneDNN is fast only along rows, so the reduced axes go last.
Result Reduce(Builder& builder, algorithm kind, const Tensor& x, AxisSet axes, DataType type) {
  if (std::optional<Operation> pool = AsPool(builder, kind, x, axes)) return *pool;
  const Dims shape = x.shape();
  Dims order = FirstAxes(shape.size());
  std::ranges::stable_partition(order, [&](int64_t axis) { return !axes[axis]; });
  const Dims sorted = Permute(shape, order);
  const int64_t length = ElementCount(Shape(sorted).last(axes.count()));
  if (length == 1) return builder.MakePlain(x, type);
  const Tensor rows =
      builder.Reshape(builder.MakePlain({Transposed(x.layout, order), x.buffer}, x.type()),
                      Dims{x.count() / length, length});
  if (length <= kLongestSum || (kind != reduction_sum && kind != reduction_mean)) {
    return ReduceRows(builder, kind, rows, type);
  }
  Result total = SumRows(builder, rows);
  if (kind == reduction_mean) {
    total = Apply(builder, std::move(total), {eltwise_linear, 1 / static_cast<float>(length)});
  }
  return builder.MakePlain(builder.Finish(std::move(total)), type);
}

}  // namespace tenon::onednn
