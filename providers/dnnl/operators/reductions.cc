// The Reduce operators and the global pools.

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "providers/dnnl/kernels.h"
#include "providers/dnnl/plan/pointwise.h"
#include "providers/dnnl/primitives/reductions.h"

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

AxisSet AxesOf(const Node& node) {
  const size_t rank = node.input(0).rank();
  if (node.op().starts_with("Global")) return SpatialAxes(rank);
  const TensorView axes = node.input(1);
  const bool is_for_later = axes && axes.data() == nullptr && axes.count() != 0;
  return is_for_later ? ResolveAxes(FirstAxes(rank), rank) : ReducedAxes(node);
}

Result ReduceNode(Node& node, const Recipe& recipe, const Tensor& x, DataType type) {
  const AxisSet axes = AxesOf(node);
  if (x.count() != 0) return Reduce(node.builder(), recipe.reduction, x, axes, type);
  Dims shape = x.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axes[axis]) shape[axis] = 1;
  }
  return node.builder().Fill(Dims{ElementCount(shape)}, type, recipe.of_nothing);
}

}  // namespace

Result TranslateReduction(Node& node) {
  Builder& builder = node.builder();
  const Recipe& recipe = *std::ranges::find(kRecipes, node.op(), &Recipe::op);
  const DataType type = DataTypeOf(node.output(0).type());
  if (recipe.before == undef && recipe.after == undef) {
    return ReduceNode(node, recipe, node.Input(0), type);
  }
  // What lies between the steps could overflow 16 bits.
  Result x = node.Take(0);
  if (type != DataType::f32) x = builder.MakePlain(builder.Finish(std::move(x)), DataType::f32);
  if (recipe.before != undef && ElementCount(ShapeOf(x)) != 0) {
    x = Apply(builder, std::move(x), {recipe.before});
  }
  x = ReduceNode(node, recipe, builder.Finish(std::move(x)), DataType::f32);
  if (recipe.after != undef) x = Apply(builder, std::move(x), {recipe.after});
  return builder.MakePlain(builder.Finish(std::move(x)), type);
}

}  // namespace tenon::onednn
