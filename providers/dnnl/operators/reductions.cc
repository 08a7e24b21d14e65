// Translates the Reduce operators and the global pools.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <optional>
#include <string_view>
#include <utility>

#include "providers/dnnl/host/rows.h"
#include "providers/dnnl/kernels.h"
#include "providers/dnnl/plan/pointwise.h"
#include "providers/dnnl/primitives/reductions.h"

namespace tenon::onednn {
namespace {

using enum dnnl::algorithm;

constexpr Range kFinite = {-FLT_MAX, FLT_MAX};

// How to compute one reduction. oneDNN has only reference implementations of norms, so each is
// written as `after(sum(before(x)))`. A float32 sum may overflow or underflow although the true
// result fits. The result is then outside `trusted`, and the host computes that row again.
//
// A recipe without `trusted` runs wholly on the host: oneDNN's maximum and minimum drop a NaN, and
// its product may underflow without a trace in the result.
struct Recipe {
  std::string_view op;
  Reduction reduction;
  float empty_result;
  std::optional<Range> trusted{};
  algorithm before = undef;
  algorithm after = undef;
};

constexpr Recipe kRecipes[] = {
    {"GlobalAveragePool", Reduction::kMean, NAN, kFinite},
    {"GlobalMaxPool", Reduction::kMax, -INFINITY},
    {"ReduceL1", Reduction::kL1, 0, kFinite, eltwise_abs},
    {"ReduceL2", Reduction::kL2, 0, Range{1e-15F, FLT_MAX}, eltwise_square, eltwise_sqrt},
    {"ReduceLogSum", Reduction::kLogSum, -INFINITY, Range{-80, 80}, undef, eltwise_log},
    {"ReduceMax", Reduction::kMax, -INFINITY},
    {"ReduceMean", Reduction::kMean, NAN, kFinite},
    {"ReduceMin", Reduction::kMin, INFINITY},
    {"ReduceProd", Reduction::kProd, 1},
    {"ReduceSum", Reduction::kSum, 0, kFinite},
    {"ReduceSumSquare", Reduction::kSumSquare, 0, kFinite, eltwise_square},
};

AxisSet AxesOf(const Node& node) {
  const size_t rank = node.input(0).rank();
  if (node.op().starts_with("Global")) return SpatialAxes(rank);
  const TensorView axes = node.input(1);
  const bool is_for_later = axes && axes.data() == nullptr && axes.count() != 0;
  return is_for_later ? ResolveAxes(FirstAxes(rank), rank) : ReducedAxes(node);
}

Tensor Sum(Builder& builder, const Recipe& recipe, const Tensor& rows) {
  Result y = rows;
  if (recipe.before != undef) y = Apply(builder, std::move(y), {recipe.before});
  y = SumRows(builder, builder.Finish(std::move(y)));
  if (recipe.after != undef) y = Apply(builder, std::move(y), {recipe.after});
  if (recipe.reduction == Reduction::kMean) {
    const Tensor length = builder.Fill({}, DataType::f32, static_cast<float>(rows.shape()[1]));
    y = Apply(builder, std::move(y), {.kind = binary_div, .operand = length});
  }
  return builder.Finish(std::move(y));
}

Tensor Reduce(Builder& builder, const Recipe& recipe, const Tensor& rows) {
  const Dims dims = rows.shape();
  const std::optional<Range> trusted = dims[1] > 1 ? recipe.trusted : std::nullopt;
  const Tensor y = trusted ? Sum(builder, recipe, rows)
                           : Builder::Temporary(Plain(Dims{dims[0]}, DataType::f32));
  builder.AddHostStep({rows, y}, [=, kind = recipe.reduction](const HostCall& call) {
    ReduceRows(call.context, kind, {call.Floats(0).data(), dims[0], dims[1]}, call.Floats(1).data(),
               trusted);
  });
  return y;
}

}  // namespace

Result TranslateReduction(Node& node) {
  Builder& builder = node.builder();
  const Recipe& recipe = *std::ranges::find(kRecipes, node.op(), &Recipe::op);
  const Tensor x = node.Input(0);
  const AxisSet axes = AxesOf(node);
  if (x.count() == 0) {
    Dims shape = x.shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (axes[axis]) shape[axis] = 1;
    }
    return builder.Fill(Dims{ElementCount(shape)}, x.type(), recipe.empty_result);
  }
  if (recipe.reduction == Reduction::kMean || recipe.reduction == Reduction::kMax) {
    const algorithm kind =
        recipe.reduction == Reduction::kMax ? pooling_max : pooling_avg_exclude_padding;
    if (std::optional<Operation> pool = GlobalPool(builder, kind, x, axes)) return *pool;
  }
  return builder.MakePlain(Reduce(builder, recipe, RowsAlong(builder, x, axes)), x.type());
}

}  // namespace tenon::onednn
