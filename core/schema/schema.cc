#include "core/schema/schema.h"

#include <string>

#include "core/schema/attributes.h"
#include "core/schema/operation.h"
#include "core/schema/shape_rule.h"
#include "core/schema/signature.h"

namespace tenon::core {
namespace {

template <attribute_syntax::Literal kList>
constexpr Defaults kDefaultsOf = DefaultsOf<kList>();

#define SCHEMA(domain, op, first, last, signature, attributes, properties, shape_rule) \
  {k##domain##Domain,                                                                  \
   #op,                                                                                \
   first,                                                                              \
   last,                                                                               \
   signature,                                                                          \
   attributes,                                                                         \
   &kDefaultsOf<attributes>,                                                           \
   (properties),                                                                       \
   ShapeInputs(signature),                                                             \
   shape_rule},

constexpr Schema kSchemas[] = {
#define OPERATOR(domain, op, first, last, signature, attributes, properties, shape_rule, source) \
  SCHEMA(domain, op, first, last, signature, attributes, properties, shape_rule)
#define HOSTED(domain, op, first, last, signature, attributes, properties, ...) \
  SCHEMA(domain, op, first, last, signature, attributes, kHosted | (properties), nullptr)
#define COMPOSITE(domain, op, first, last, signature, attributes, ...) \
  SCHEMA(domain, op, first, last, signature, attributes, kComposite, nullptr)
#include "kept/contrib_ops/operators.def"
#include "kept/core/schema/operators.def"
#undef OPERATOR
#undef HOSTED
#undef COMPOSITE
};

#undef SCHEMA

}  // namespace

constexpr Schema kByRankSchema = {
    .domain = kTenonDomain, .op = "ByRank", .signature = "T -> any?*", .properties = kHosted};
constexpr Schema kSubgraphSchema = {
    .domain = kTenonDomain, .op = "Subgraph", .signature = "any?* -> any*", .properties = kHasBody};
constexpr Schema kUploadSchema = {.domain = kTenonDomain,
                                  .op = "Upload",
                                  .signature = "~T -> ~T",
                                  .properties = kCopy,
                                  .shape_rule = KeepShape};
constexpr Schema kDownloadSchema = {.domain = kTenonDomain,
                                    .op = "Download",
                                    .signature = "~T -> ~T",
                                    .properties = kCopy,
                                    .shape_rule = KeepShape};

bool Schema::Covers(const Operation& operation) const {
  return *op == operation.op[0] && operation.op == op && operation.domain == domain &&
         first_opset <= operation.opset && operation.opset <= last_opset;
}

bool Schema::HasAttribute(std::string_view name) const {
  for (std::string_view rest = attributes; !rest.empty();) {
    if (rest.substr(0, rest.find_first_of("= ")) == name) return true;
    rest.remove_prefix(std::min(rest.find(' '), rest.size() - 1) + 1);
  }
  return false;
}

TenonTensors Schema::DefaultsAt(int opset) const {
  return defaults != nullptr ? defaults->At(opset) : TenonTensors{};
}

const Schema* FindSchema(const Operation& operation) {
  for (const Schema& schema : kSchemas) {
    if (schema.Covers(operation)) return &schema;
  }
  return nullptr;
}

size_t RowOf(const Schema& schema) { return &schema - kSchemas; }

}  // namespace tenon::core
