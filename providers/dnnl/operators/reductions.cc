// The Reduce operators and the global pools.

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "providers/dnnl/kernels.h"
#include "providers/dnnl/plan/pointwise.h"
#include "providers/dnnl/primitives/windows.h"

namespace tenon::onednn {
namespace {

using enum dnnl::algorithm;

// oneDNN's norms have only reference implementations, so they are spelled out.
struct Recipe {
  std::string_view op;
  algorithm reduction;
  float of_nothing;
  algorithm before = undef;
  algorithm after = undef;
};

constexpr Recipe kRecipes[] = {
    {"GlobalAveragePool", reduction_mean, NAN},
    {"GlobalMaxPool", reduction_max, -INFINITY},
    {"ReduceL1", reduction_sum, 0, eltwise_abs},
    {"ReduceL2", reduction_sum, 0, eltwise_square, eltwise_sqrt},
    {"ReduceLogSum", reduction_sum, 0, undef, eltwise_log},
    {"ReduceMax", reduction_max, -INFINITY},
    {"ReduceMean", reduction_mean, NAN},
    {"ReduceMin", reduction_min, INFINITY},
    {"ReduceProd", reduction_mul, 1},
    {"ReduceSum", reduction_sum, 0},
    {"ReduceSumSquare", reduction_sum, 0, eltwise_square},
};

AxisSet SpatialAxes(size_t rank) { return AxisSet((1U << rank) - 1).reset(0).reset(1); }

AxisSet AxesOf(const Node& node) {
  const size_t rank = node.input(0).rank();
  if (node.op().starts_with("Global")) return SpatialAxes(rank);
  const TensorView axes = node.input(1);
  const bool is_for_later = axes && axes.data() == nullptr && axes.count() != 0;
  return is_for_later ? ResolveAxes(FirstAxes(rank), rank) : ReducedAxes(node);
}

// A pool reads an image in a convolution's layout, which the reduction primitive does not.
std::optional<Operation> AsPool(const Builder& builder, algorithm kind, const Tensor& x,
                                AxisSet axes) {
  const Dims shape = x.shape();
  if ((kind != reduction_mean && kind != reduction_max) || shape.size() < 3 ||
      axes != SpatialAxes(shape.size()) || IsPlain(x.layout)) {
    return std::nullopt;
  }
  const Shape space = Shape(shape).subspan(2);
  Operation pool = Pooling(kind == reduction_max ? pooling_max : pooling_avg_exclude_padding, x,
                           Window(Attributes({}), space, space));
  if (builder.SpeedOf(pool) != Speed::kTuned) return std::nullopt;
  return pool;
}

// oneDNN is fast only along rows, so the reduced axes go last.
Result Reduce(Builder& builder, const Recipe& recipe, const Tensor& x, AxisSet axes,
              DataType type) {
  if (std::optional<Operation> pool = AsPool(builder, recipe.reduction, x, axes)) return *pool;
  const Dims shape = x.shape();
  Dims order = FirstAxes(shape.size());
  std::ranges::stable_partition(order, [&](int64_t axis) { return !axes[axis]; });
  const Dims sorted = Permute(shape, order);
  const Dims result = {ElementCount(Shape(sorted).first(shape.size() - axes.count())), 1};
  if (x.count() == 0) return builder.Fill(result, type, recipe.of_nothing);
  if (x.count() == result[0]) return builder.MakePlain(x, type);
  const Tensor rows =
      builder.Reshape(builder.MakePlain({Transposed(x.layout, order), x.buffer}, x.type()),
                      Dims{result[0], x.count() / result[0]});
  return Operation{
      result, type, {{DNNL_ARG_SRC, rows}}, [kind = recipe.reduction](Request& request) {
        return dnnl::reduction::primitive_desc(request.engine, kind, request[0], request.result, 0,
                                               0, request.attributes);
      }};
}

}  // namespace

Result TranslateReduction(Node& node) {
  Builder& builder = node.builder();
  const Recipe& recipe = *std::ranges::find(kRecipes, node.op(), &Recipe::op);
  const DataType type = DataTypeOf(node.output(0).type());
  if (recipe.before == undef && recipe.after == undef) {
    return Reduce(builder, recipe, node.Input(0), AxesOf(node), type);
  }
  // What lies between the steps could overflow 16 bits.
  Result x = node.Take(0);
  if (type != DataType::f32) x = builder.MakePlain(builder.Finish(std::move(x)), DataType::f32);
  if (recipe.before != undef && ElementCount(ShapeOf(x)) != 0) {
    x = Apply(builder, std::move(x), {recipe.before});
  }
  x = Reduce(builder, recipe, builder.Finish(std::move(x)), AxesOf(node), DataType::f32);
  if (recipe.after != undef) x = Apply(builder, std::move(x), {recipe.after});
  return builder.MakePlain(builder.Finish(std::move(x)), type);
}

}  // namespace tenon::onednn
