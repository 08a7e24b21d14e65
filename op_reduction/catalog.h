// The operators that a config can name: those of Tenon's full build, and those that only ONNX
// Runtime has.

#pragma once

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "core/schema/properties.h"
#include "core/schema/reduced_config.h"
#include "core/schema/signature.h"

namespace tenon::reduction {

// What the generator needs of a record in operators.def.
struct Operator {
  bool Is(std::string_view its_domain, std::string_view its_op) const {
    return domain == its_domain && op == its_op;
  }
  bool Covers(const Key& key) const {
    return Is(key.domain, key.op) && first_opset <= key.opset &&
           std::min(key.opset, kLatestOpset) <= last_opset;
  }
  bool needs_kernel() const { return (properties & (core::kRunsOnHost | core::kComposite)) == 0; }

  std::string_view domain;
  std::string_view op;
  int first_opset;
  int last_opset;
  std::string_view signature;
  core::Properties properties;
  std::string_view parts{};  // What a composite is made of, with spaces between.
};

std::span<const Operator> Operators();

// Null if Tenon does not have the operator at this opset.
const Operator* FindOperator(const Key& key);

// An operator that ONNX Runtime's optimizer makes, and the standard ones that it is made from.
struct StandIn {
  std::string_view domain;
  std::string_view op;
  TypeSet types;
  std::string_view originals;  // With spaces between.
};

const StandIn* FindStandIn(const Key& key);

std::vector<std::string_view> KnownDomains();

// The names of a domain's operators, whether or not Tenon has them. Empty for an unknown domain.
std::vector<std::string_view> KnownNames(std::string_view domain);

}  // namespace tenon::reduction
