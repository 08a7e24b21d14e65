// The Reduce operators and the global pools.

#include <algorithm>
#include <string_view>

#include "providers/opencl/kernels.h"
#include "providers/opencl/program/rows.h"

namespace tenon::opencl {
namespace {

// In the terms of reduce.cl.
struct Recipe {
  std::string_view op;
  std::string_view combine = "Add";
  std::string_view neutral = "0";
  std::string_view prepare = "Same";
  std::string_view finish = "Same";
};

constexpr Recipe kRecipes[] = {
    {.op = "GlobalAveragePool", .finish = "Mean"},
    {"GlobalMaxPool", "Max", "-INFINITY"},
    {.op = "ReduceL1", .prepare = "fabs"},
    {.op = "ReduceL2", .prepare = "Square", .finish = "sqrt"},
    {.op = "ReduceLogSum", .finish = "log"},
    {"ReduceMax", "Max", "-INFINITY"},
    {.op = "ReduceMean", .finish = "Mean"},
    {"ReduceMin", "Min", "INFINITY"},
    {"ReduceProd", "Mul", "1"},
    {"ReduceSum"},
    {.op = "ReduceSumSquare", .prepare = "Square"},
};

void Reduce(const Launcher& node) {
  const Shape shape = node.input(0).shape();
  const AxisSet axes = node.op().starts_with("Global") ? ~AxisSet(0b11) : ReducedAxes(node);
  Dims kept = shape;
  Dims reduced = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) (axes[axis] ? kept : reduced)[axis] = 1;
  const Dims strides = Strides(shape);
  LaunchRows(node, ElementCount(kept), ElementCount(reduced), Walk(kept, strides),
             Walk(reduced, strides));
}

}  // namespace

Translation TranslateReduction(const NodeView& node, const Tiles& tiles) {
  const Recipe& recipe = *std::ranges::find(kRecipes, node.op(), &Recipe::op);
  const std::string defines = Define("COMBINE", recipe.combine) +
                              Define("NEUTRAL", recipe.neutral) +
                              Define("PREPARE", recipe.prepare) + Define("FINISH", recipe.finish);
  return Produce({RowTemplates(tiles, "reduce", defines, {0}), Reduce});
}

}  // namespace tenon::opencl
