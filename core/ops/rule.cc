#include "core/ops/rule.h"

#include <algorithm>

#include "core/ops/parameters.h"

namespace tenon::core {
namespace {

constexpr Rule kRules[] = {
#define RULE(domain, op, first, last, signature, trait, function, source)                \
  {k##domain##Domain,     #op, first, last, signature, Trait::k##trait, function##Shape, \
   ShapeInputs(signature)},
#include "kept/contrib_ops/rules.def"
#include "kept/core/ops/rules.def"
#undef RULE
};

}  // namespace

const Rule* FindRule(const Node& node) {
  for (const Rule& rule : kRules) {
    if (rule.Covers(node)) return &rule;
  }
  return nullptr;
}

std::optional<Dims> RuleContext::ShapeOperand(size_t index) const {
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

void RequireOneValue(const RuleContext& context, size_t index) {
  if (!context.input(index)) return;
  Require(MayEqual(Product(context.shape(index)), 1), "input ", index,
          " should be one value, but has shape ", context.shape(index));
}

void RequireBroadcastsTo(std::string_view what, Shape operand, Shape target) {
  const auto fits = [](int64_t dim, int64_t to) { return dim == 1 || MayEqual(dim, to); };
  Require(operand.size() <= target.size() &&
              std::ranges::equal(operand, target.last(operand.size()), fits),
          what, " of shape ", operand, " does not broadcast to ", target);
}

}  // namespace tenon::core
