// Translates the Reduce operators and the global pools.

#include <algorithm>
#include <string_view>

#include "providers/opencl/kernels.h"
#include "providers/opencl/program/templates.h"

namespace tenon::opencl {
namespace {

// The values of reduce.cl's macros for one operator.
struct Recipe {
  std::string_view op;
  std::string_view combine = "Add";
  std::string_view neutral = "0";
  std::string_view prepare = "Same";
  std::string_view finish = "Same";
  // Empty if an overflowing total is the right result, so that no row is computed again.
  std::string_view rescaled{};
  // A total below this may have lost terms to underflow, and is computed again.
  std::string_view min_total = "0";
};

constexpr Recipe kRecipes[] = {
    {.op = "GlobalAveragePool", .finish = "Mean", .rescaled = "ldexp"},
    {"GlobalMaxPool", "Max", "-INFINITY"},
    {.op = "ReduceL1", .prepare = "fabs"},
    {"ReduceL2", "Add", "0", "Square", "square_root", "ldexp", "0x1p-100f"},
    {.op = "ReduceLogSum", .finish = "log", .rescaled = "Logarithm"},
    {"ReduceMax", "Max", "-INFINITY"},
    {.op = "ReduceMean", .finish = "Mean", .rescaled = "ldexp"},
    {"ReduceMin", "Min", "INFINITY"},
    {"ReduceProd", "Mul", "1", "Same", "Same", "ldexp", "FLT_MIN"},
    {.op = "ReduceSum", .rescaled = "ldexp"},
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
  std::string defines = Define("COMBINE", recipe.combine) + Define("NEUTRAL", recipe.neutral) +
                        Define("PREPARE", recipe.prepare) + Define("FINISH", recipe.finish);
  if (!recipe.rescaled.empty()) {
    defines += Define("RESCALED", recipe.rescaled) + Define("MIN_TOTAL", recipe.min_total) +
               Define("IS_PRODUCT", recipe.combine == "Mul");
  }
  return Produce({RowTemplates(tiles, "reduce", defines, {0}), Reduce});
}

}  // namespace tenon::opencl
