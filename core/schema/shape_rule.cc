#include "core/schema/shape_rule.h"

#include <algorithm>

namespace tenon::core {

std::optional<Dims> ShapeContext::ShapeOperand(size_t index) const {
  const TensorView operand = input(index);
  Require(operand.rank() <= 1, "a shape must be a vector, but has shape ", operand.shape());
  if (running_ || operand.data() != nullptr) return Dims(operand.As<const int64_t>());
  const int64_t length = Product(operand.shape());
  if (!IsKnown(length)) return std::nullopt;
  return Dims::Filled(length, kUnknown);
}

bool MayEqual(Shape a, Shape b) {
  return std::ranges::equal(a, b, [](int64_t x, int64_t y) { return MayEqual(x, y); });
}

int64_t Product(Shape dims) {
  int64_t product = 1;
  for (const int64_t dim : dims) {
    if (dim == 1) continue;
    if (product == 1) {
      product = dim;
    } else if (!IsKnown(product) || !IsKnown(dim)) {
      product = kUnknown;
    } else {
      Require(!__builtin_mul_overflow(product, dim, &product), "the product of ", dims,
              " overflows");
    }
  }
  return product;
}

int64_t Sum(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return a + b;
  int64_t sum = kUnknown;
  if (IsKnown(a) && IsKnown(b)) Require(!__builtin_add_overflow(a, b, &sum), "a size overflows");
  return sum;
}

void RequireOneValue(const ShapeContext& context, size_t index) {
  if (!context.input(index)) return;
  Require(MayEqual(Product(context.shape(index)), 1), "input ", index,
          " should be one value, but has shape ", context.shape(index));
}

void RequireShape(const ShapeContext& context, size_t index, Shape shape) {
  if (!context.input(index)) return;
  Require(MayEqual(context.shape(index), shape), "input ", index, " should have shape ", shape,
          ", but has shape ", context.shape(index));
}

void RequireRank(const ShapeContext& context, size_t index, size_t rank) {
  RequireShape(context, index, Dims::Filled(rank, kUnknown));
}

int64_t IntOperand(const ShapeContext& context, size_t index) {
  RequireOneValue(context, index);
  return context.Known(index) ? context.Ints("", index)[0] : kUnknown;
}

int64_t Quotient(int64_t size, int64_t divisor) {
  if (!IsKnown(size) || !IsKnown(divisor)) return kUnknown;
  Require(divisor > 0 && size % divisor == 0, "a size of ", size, " does not divide into ", divisor,
          " parts");
  return size / divisor;
}

void RequireBroadcastsTo(std::string_view what, Shape operand, Shape target) {
  const auto fits = [](int64_t dim, int64_t to) { return dim == 1 || MayEqual(dim, to); };
  Require(operand.size() <= target.size() &&
              std::ranges::equal(operand, target.last(operand.size()), fits),
          what, " of shape ", operand, " does not broadcast to ", target);
}

void RequireIndicesFit(const ShapeContext& context) {
  const Shape data = context.shape(0);
  const Shape indices = context.shape(1);
  const size_t along = ResolveAxis(context.attributes().Int("axis"), data.size());
  bool fits = indices.size() == data.size();
  for (size_t axis = 0; fits && axis < data.size(); ++axis) {
    fits = axis == along || MayEqual(indices[axis], data[axis]) || indices[axis] < data[axis];
  }
  Require(fits, "indices of shape ", indices, " do not fit data of shape ", data);
}

Dims Measure(const BoundNode& node) {
  const Shape shape = node.inputs()[0]->shape();
  if (node.operation().op == "Size") return {Product(shape)};
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + std::ssize(shape) : axis, 0, std::ssize(shape));
  };
  const Attributes attributes = node.view().attributes();
  const int64_t start = clamped(attributes.Int("start"));
  return shape.subspan(start, std::max(clamped(attributes.Int("end", INT64_MAX)), start) - start);
}

}  // namespace tenon::core
