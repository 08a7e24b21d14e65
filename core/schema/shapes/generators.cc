// Shape rules of operators that make a tensor from a description.

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

template <class T>
int64_t RangeLength(const ShapeContext& context) {
  const T start = context.input(0).As<const T>()[0];
  const T limit = context.input(1).As<const T>()[0];
  const T delta = context.input(2).As<const T>()[0];
  Require(delta != 0, "delta is zero");
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  // A long double holds the difference of any two int64 exactly.
  using Wide = std::conditional_t<std::is_integral_v<T>, long double, double>;
  const Wide length = std::ceil((static_cast<Wide>(limit) - static_cast<Wide>(start)) / delta);
  Require(length <= kMaxElements, "the range is past the limit of 2^48 elements");
  return static_cast<int64_t>(length);
}

int64_t RangeLength(const ShapeContext& context) {
  if (!context.Known(0) || !context.Known(1) || !context.Known(2)) return kUnknown;
  switch (context.input(0).type()) {
    case kFloat32:
      return RangeLength<float>(context);
    case kFloat64:
      return RangeLength<double>(context);
    case kInt16:
      return RangeLength<int16_t>(context);
    case kInt32:
      return RangeLength<int32_t>(context);
    case kInt64:
      return RangeLength<int64_t>(context);
    default:
      return kUnknown;
  }
}

}  // namespace

void EyeLikeShape(ShapeContext& context) {
  RequireRank(context, 0, 2);
  context.SetShape(0, context.shape(0));
}

void ConstantOfShapeShape(ShapeContext& context) {
  const TensorView value = context.attributes().Find("value");
  Require(!value || value.count() == 1, "the attribute \"value\" should hold one element");
  if (const std::optional<Dims> shape = context.ShapeOperand(0)) context.SetShape(0, *shape);
}

void RangeShape(ShapeContext& context) {
  for (size_t i = 0; i < 3; ++i) RequireOneValue(context, i);
  context.SetShape(0, Dims{RangeLength(context)});
}

void RandomShape(ShapeContext& context) { context.SetShape(0, context.attributes().Ints("shape")); }

void MultinomialShape(ShapeContext& context) {
  RequireRank(context, 0, 2);
  context.SetShape(0, Dims{context.shape(0)[0], context.attributes().Int("sample_size")});
}

}  // namespace tenon::core
