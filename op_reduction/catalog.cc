#include "op_reduction/catalog.h"

#include <algorithm>

#include "core/schema/signature.h"
#include "op_reduction/text.h"
#include "tenon/node.hpp"

namespace tenon::reduction {
namespace {

using core::kTrainingDomain;
using enum core::Property;

constexpr Operator kOperators[] = {
#define OPERATOR(domain, op, first, last, signature, attributes, properties, ...) \
  {k##domain##Domain, #op, first, last, signature, properties},
#define HOSTED(domain, op, first, last, signature, ...) \
  {k##domain##Domain, #op, first, last, signature, kHosted},
#define COMPOSITE(domain, op, first, last, signature, attributes, parts, ...) \
  {k##domain##Domain, #op, first, last, signature, kComposite, parts},
#include "contrib_ops/operators.def"
#include "core/schema/operators.def"
#undef OPERATOR
#undef HOSTED
#undef COMPOSITE
};

constexpr TypeSet kFloats = {kFloat16, kBfloat16, kFloat32, kFloat64};

constexpr StandIn kStandIns[] = {
#include "op_reduction/stand_ins.def"
};

struct Names {
  std::string_view domain;
  std::string_view names;
};

constexpr Names kNames[] = {
#include "op_reduction/names.def"
};

}  // namespace

std::span<const Operator> Operators() { return kOperators; }

const Operator* FindOperator(const Key& key) {
  const auto* found =
      std::ranges::find_if(kOperators, [&](const Operator& entry) { return entry.Covers(key); });
  return found != std::end(kOperators) ? found : nullptr;
}

const StandIn* FindStandIn(const Key& key) {
  const auto* found = std::ranges::find_if(kStandIns, [&](const StandIn& entry) {
    return entry.domain == key.domain && entry.op == key.op;
  });
  return found != std::end(kStandIns) ? found : nullptr;
}

std::vector<std::string_view> KnownDomains() {
  std::vector<std::string_view> domains;
  for (const Operator& entry : kOperators) domains.push_back(ConfigName(entry.domain));
  for (const StandIn& entry : kStandIns) domains.push_back(ConfigName(entry.domain));
  for (const Names& entry : kNames) domains.push_back(ConfigName(entry.domain));
  return domains;
}

std::vector<std::string_view> KnownNames(std::string_view domain) {
  std::vector<std::string_view> names;
  const auto add = [&](std::string_view its_domain, std::string_view words) {
    if (its_domain == domain) std::ranges::copy(Split(words, ' '), std::back_inserter(names));
  };
  for (const Operator& entry : kOperators) add(entry.domain, entry.op);
  for (const StandIn& entry : kStandIns) add(entry.domain, entry.op);
  for (const Names& entry : kNames) add(entry.domain, entry.names);
  return names;
}

}  // namespace tenon::reduction
