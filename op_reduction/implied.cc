#include "op_reduction/implied.h"

#include <algorithm>
#include <utility>

#include "op_reduction/catalog.h"
#include "op_reduction/text.h"
#include "tenon/node.hpp"

namespace tenon::reduction {
namespace {

enum class MadeTypes : uint8_t { kSame, kAny };

struct Condition {
  std::string_view rewrite;
  std::string_view needs;
  std::string_view domain{};
  std::string_view op{};  // Empty if it makes nothing new.
  int opset = 0;
  MadeTypes types = MadeTypes::kSame;
};

constexpr Condition kConditions[] = {
#define REWRITE(...)
#define LOWERING(...)
#define WHEN(function, needs) {#function, needs},
#define MAKES(function, needs, domain, op, opset, types) \
  {#function, needs, k##domain##Domain, #op, opset, MadeTypes::k##types},
#include "core/optimize/rewrites.def"
};

constexpr std::pair<std::string_view, TypeSet> kAlwaysKept[] = {
    {"Add Concat Div Equal Greater Less Mul Neg Sub", {kInt32, kInt64}},
    {"DequantizeLinear", {kInt8, kUint8, kInt32}},
};

void Add(Config& config, const Key& key, Types types) {
  config.Add(key, {FindOperator(key)->signature, types});
}

// The types of standard operators with | between them.
TypeSet TypesOfAny(const Config& config, std::string_view alternatives) {
  TypeSet types;
  for (const std::string_view op : Split(alternatives, '|')) {
    types = types | TypesOf(config, kOnnxDomain, op).data;
  }
  return types;
}

}  // namespace

Types TypesOf(const Config& config, std::string_view domain, std::string_view op) {
  Types types = kNoTypes;
  for (const auto& [key, usage] : config.operators()) {
    if (key.domain == domain && key.op == op) types = types | usage.types;
  }
  return types;
}

std::set<std::string_view> AddRewriteResults(Config& config) {
  std::set<std::string_view> rewrites;
  const auto is_listed = [&](std::string_view need) {
    return TypesOfAny(config, need) != TypeSet{};
  };
  // What one rewrite makes may be what another needs.
  for (std::string before; std::exchange(before, config.Format()) != config.Format();) {
    for (const Condition& condition : kConditions) {
      const std::vector<std::string_view> needs = Split(condition.needs, ' ');
      if (!std::ranges::all_of(needs, is_listed)) continue;
      rewrites.insert(condition.rewrite);
      if (condition.op.empty()) continue;
      Add(config, {std::string(condition.domain), condition.opset, std::string(condition.op)},
          {condition.types == MadeTypes::kAny ? kAllTypes : TypesOfAny(config, needs.front())});
    }
  }
  return rewrites;
}

void AddAlwaysKept(Config& config) {
  Add(config, {kOnnxDomain, 1, "Identity"}, {});
  for (const auto& [key, usage] : config.operators()) {
    for (const auto& [names, types] : kAlwaysKept) {
      if (key.domain.empty() && std::ranges::count(Split(names, ' '), key.op) != 0) {
        Add(config, key, {types, usage.types.second});
      }
    }
  }
}

}  // namespace tenon::reduction
