// Shape rules of operators that give the same elements another shape, or report a shape.

#include <algorithm>

#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

// The size that -1 stands for. Symbols that are on both sides cancel.
int64_t RemainingSize(Shape input, Shape target) {
  Dims factors = input;
  int64_t divisor = 1;
  for (const int64_t dim : target) {
    if (dim == -1) continue;
    if (IsKnown(dim)) {
      divisor = Product(Dims{divisor, dim});
      continue;
    }
    int64_t* twin = std::ranges::find(factors, dim);
    if (twin == factors.end()) return kUnknown;
    *twin = 1;
  }
  Dims symbols;
  int64_t known = 1;
  for (const int64_t factor : factors) {
    if (IsKnown(factor)) {
      known *= factor;
    } else {
      symbols.push_back(factor);
    }
  }
  Require(divisor > 0 && (!symbols.empty() || known % divisor == 0), "cannot reshape ", input,
          " to ", target);
  if (symbols.empty()) return known / divisor;
  return known == divisor ? Product(symbols) : kUnknown;
}

}  // namespace

void ReshapeShape(ShapeContext& context) {
  const Shape input = context.shape(0);
  std::optional<Dims> target = context.ShapeOperand(1);
  if (!target) return;
  const bool zero_copies = !context.attributes().Flag("allowzero");
  for (size_t axis = 0; zero_copies && axis < target->size(); ++axis) {
    int64_t& size = (*target)[axis];
    if (size == 0) {
      Require(axis < input.size(), "cannot reshape ", input, " to ", *target);
      size = input[axis];
      // Only the optimizer writes this attribute, when it takes repeated heads apart.
      const Shape instead = size == 0 ? context.attributes().Ints("instead_of_zero") : Shape();
      if (axis < instead.size()) size = instead[axis];
    } else if (!IsKnown(size) && axis < input.size() && size != input[axis]) {
      size = kUnknown;  // A symbol may turn out to be zero, and then stands for the input's size.
    }
  }
  Require(std::ranges::count(*target, -1) <= 1, "the shape ", *target, " has more than one -1");
  int64_t* free = std::ranges::find(*target, -1);
  if (free != target->end()) *free = RemainingSize(input, *target);
  context.SetShape(0, *target);
  Require(MayEqual(Product(input), Product(*target)), "cannot reshape ", input, " to ", *target);
}

void FlattenShape(ShapeContext& context) {
  const Shape input = context.shape(0);
  const int64_t axis = context.attributes().Int("axis");
  const size_t split = axis == std::ssize(input) ? input.size() : ResolveAxis(axis, input.size());
  context.SetShape(0, Dims{Product(input.first(split)), Product(input.subspan(split))});
}

void SqueezeShape(ShapeContext& context) {
  const Shape input = context.shape(0);
  if (!context.Known(1)) return;
  const AxisSet axes = ResolveAxes(context.Ints("axes", 1), input.size());
  if (axes.none() && !std::ranges::all_of(input, IsKnown)) return;
  Dims output;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    Require(!axes[axis] || MayEqual(input[axis], 1), "cannot squeeze axis ", axis, " of ", input);
    if (axes.none() ? input[axis] != 1 : !axes[axis]) output.push_back(input[axis]);
  }
  context.SetShape(0, output);
}

void UnsqueezeShape(ShapeContext& context) {
  if (!context.Known(1)) return;
  const Shape input = context.shape(0);
  const Dims given = context.Ints("axes", 1);
  Dims output = Dims::Filled(input.size() + given.size(), 1);
  const AxisSet axes = ResolveDistinctAxes(given, output.size());
  size_t next = 0;
  for (size_t axis = 0; axis < output.size(); ++axis) {
    if (!axes[axis]) output[axis] = input[next++];
  }
  context.SetShape(0, output);
}

void MeasureShape(ShapeContext& context) {
  context.SetShape(0, context.op() == "Size" ? Dims() : Dims{std::ssize(Measure(context.bound()))});
}

}  // namespace tenon::core
