#include "op_reduction/implied.h"

#include <algorithm>
#include <utility>

#include "core/ops/widening.h"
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

// An operator whose name may start with a domain, and end in an opset as "Gemm-13" does. Without
// an opset, its newest form.
Key KeyOf(std::string_view name) {
  const std::vector<std::string_view> words = Split(name, '-');
  const size_t dot = name.rfind('.');
  return {Text(dot == std::string_view::npos ? "" : name.substr(0, dot)),
          words.size() > 1 ? std::stoi(std::string(words[1])) : kLatestOpset,
          Text(words[0].substr(dot + 1))};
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

bool Keeps(const Config& config, const Operator& entry) {
  return std::ranges::any_of(config.operators(),
                             [&](const auto& listed) { return entry.Covers(listed.first); });
}

void AddParts(Config& config) {
  // A part may be a composite itself.
  for (std::string before; std::exchange(before, config.Format()) != config.Format();) {
    for (const Operator& entry : Operators()) {
      if (entry.parts.empty() || !Keeps(config, entry)) continue;
      for (const std::string_view part : Split(entry.parts, ' ')) {
        const Key key = KeyOf(part);
        if (!Keeps(config, *FindOperator(key))) Add(config, key, {});
      }
    }
  }
}

void AddWiderTypes(Config& config) {
  TypeSet converted;
  for (const auto& [key, usage] : config.operators()) {
    if (!core::MayBeWidened(key.op) || !FindOperator(key)->needs_kernel) continue;
    const auto widened = [&](TypeSet types) {
      for (auto type = kFloat32; types != kEveryType && Bits(type) != 0;
           type = static_cast<ElementType>(type + 1)) {
        if (!types.contains(type) || core::Wider(type) == type) continue;
        types = types | TypeSet{core::Wider(type)};
        converted = converted | TypeSet{type, core::Wider(type)};
      }
      return types;
    };
    Add(config, key, {widened(usage.types.data), widened(usage.types.second)});
  }
  if (converted != TypeSet{}) Add(config, KeyOf("Cast"), {converted, converted});
}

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
          {condition.types == MadeTypes::kAny ? kEveryType : TypesOfAny(config, needs.front())});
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
