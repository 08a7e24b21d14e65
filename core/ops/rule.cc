#include "core/ops/rule.h"

#include <algorithm>

#include "core/ops/composite.h"
#include "core/ops/hosted.h"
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
#define HOSTED(its_domain, name, first, last, its_signature, load, function, source) \
  {.domain = k##its_domain##Domain,                                                  \
   .op = #name,                                                                      \
   .first_opset = (first),                                                           \
   .last_opset = (last),                                                             \
   .signature = (its_signature),                                                     \
   .trait = Trait::kHosted,                                                          \
   .shape_inputs = ShapeInputs(its_signature),                                       \
   .infer = Infer##load,                                                             \
   .run = Run##function},
#include "kept/core/ops/hosted.def"
#undef HOSTED
#define COMPOSITE(its_domain, name, first, last, its_signature, parts, function, source) \
  {.domain = k##its_domain##Domain,                                                      \
   .op = #name,                                                                          \
   .first_opset = (first),                                                               \
   .last_opset = (last),                                                                 \
   .signature = (its_signature),                                                         \
   .trait = Trait::kComposite,                                                           \
   .expand = Expand##function},
#include "kept/contrib_ops/composites.def"
#include "kept/core/ops/composites.def"
#undef COMPOSITE
};

// A line for each operator, with a space around each name.
constexpr std::string_view kAttributes = ""
#define ATTRIBUTES(domain, op, names) "\n" #domain " " #op ": " names " "
#include "kept/contrib_ops/attributes.def"
#include "kept/core/ops/attributes.def"
#undef ATTRIBUTES
    ;

}  // namespace

const Rule* FindRule(const Node& node) {
  for (const Rule& rule : kRules) {
    if (rule.Covers(node)) return &rule;
  }
  return nullptr;
}

bool HasAttribute(const Node& node, std::string_view name) {
  const char* domain = node.domain.empty()              ? "Onnx"
                       : node.domain == kMlDomain       ? "Ml"
                       : node.domain == kPreviewDomain  ? "Preview"
                       : node.domain == kTrainingDomain ? "Training"
                                                        : "Microsoft";
  // An operator that ONNX once had as an experiment has a line in both tables.
  const std::string line = Text("\n", domain, " ", node.op, ":");
  for (size_t start = 0; (start = kAttributes.find(line, start)) != std::string_view::npos;) {
    start += line.size();
    if (kAttributes.find(Text(" ", name, " "), start) < kAttributes.find('\n', start)) return true;
  }
  return false;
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

void RequireShape(const RuleContext& context, size_t index, Shape shape) {
  if (!context.input(index)) return;
  Require(MayEqual(context.shape(index), shape), "input ", index, " should have shape ", shape,
          ", but has shape ", context.shape(index));
}

void RequireRank(const RuleContext& context, size_t index, size_t rank) {
  RequireShape(context, index, Dims::Filled(rank, kUnknown));
}

int64_t IntOperand(const RuleContext& context, size_t index) {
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

void RequireIndicesFit(const RuleContext& context) {
  const Shape data = context.shape(0);
  const Shape indices = context.shape(1);
  const size_t along = ResolveAxis(context.attributes().Int("axis", 0), data.size());
  bool fits = indices.size() == data.size();
  for (size_t axis = 0; fits && axis < data.size(); ++axis) {
    fits = axis == along || MayEqual(indices[axis], data[axis]) || indices[axis] < data[axis];
  }
  Require(fits, "indices of shape ", indices, " do not fit data of shape ", data);
}

}  // namespace tenon::core
