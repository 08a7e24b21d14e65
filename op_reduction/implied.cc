#include "op_reduction/implied.h"

#include <algorithm>
#include <utility>

#include "core/compiler/rewrites/formula.h"
#include "core/schema/properties.h"
#include "op_reduction/catalog.h"
#include "op_reduction/text.h"
#include "tenon/node.hpp"

namespace tenon::reduction {
namespace {

struct ListedRewrite {
  std::string_view name;
  std::string_view formula;
  std::string_view makes;
};

constexpr ListedRewrite kRewrites[] = {
#define REWRITE(stage, name, source, formula, makes) {#name, formula, makes},
#include "core/compiler/rewrites/rewrites.def"
#undef REWRITE
};

// ONNX Runtime's reduced builds always keep these types, so its configs may leave them out.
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

// The ways in which a term of a formula can match in a model that keeps to a config.
struct Matches {
  bool is_possible = false;
  TypeSet types{};                     // The element types that all the operators of one way share.
  std::set<std::string_view> roots{};  // The operators that can stand at the term's top.
};

Matches FindMatches(const Config& config, const core::Formula& formula, size_t index) {
  const core::Term& term = formula.terms[index];
  Matches matches;
  if (term.kind == core::Term::Kind::kEither) {
    for (const size_t operand : term.operands) {
      Matches alternative = FindMatches(config, formula, operand);
      matches.is_possible = matches.is_possible || alternative.is_possible;
      matches.types = matches.types | alternative.types;
      matches.roots.merge(alternative.roots);
    }
    return matches;
  }
  if (term.kind != core::Term::Kind::kOperator) return {true, kEveryType};
  for (const Operator& entry : Operators()) {
    if (!term.Names(entry.domain, entry.op, entry.properties) || !Keeps(config, entry)) continue;
    matches.is_possible = true;
    matches.types = matches.types | TypesOf(config, entry.domain, entry.op).data;
    matches.roots.insert(entry.op);
  }
  for (const size_t operand : term.operands) {
    const Matches inner = FindMatches(config, formula, operand);
    if (!inner.is_possible) return {};
    matches.types = matches.types & inner.types;
  }
  return matches;
}

// Whether the config can have each term that stands apart from the root; see formula.h.
bool HasSeparateTerms(const Config& config, const core::Formula& formula) {
  std::set<size_t> joined = {formula.root};
  for (const core::Term& term : formula.terms) {
    joined.insert(term.operands.begin(), term.operands.end());
  }
  for (size_t i = 0; i < formula.terms.size(); ++i) {
    if (!joined.contains(i) && !FindMatches(config, formula, i).is_possible) return false;
  }
  return true;
}

void AddMade(Config& config, const core::MadeOperator& made, const Matches& matches) {
  for (const std::string_view op : made.op == "*" ? matches.roots : std::set{made.op}) {
    const Key key = {Text(made.domain), made.opset, Text(op)};
    const TypeSet types = made.has_any_type ? kEveryType
                          : made.op == "*"  ? TypesOf(config, kOnnxDomain, op).data & matches.types
                                            : matches.types;
    // The quantized groups have no records of their own.
    if (FindOperator(key) != nullptr && types != TypeSet{}) Add(config, key, {types});
  }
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
    const Operator& entry = *FindOperator(key);
    if (!entry.needs_kernel() || (entry.properties & core::kTypeSpecific) != 0) continue;
    const auto widened = [&](TypeSet types) {
      for (auto type = kFloat32; types != kEveryType && Bits(type) != 0;
           type = static_cast<ElementType>(type + 1)) {
        if (!types.contains(type) || core::WiderType(type) == type) continue;
        types = types | TypeSet{core::WiderType(type)};
        converted = converted | TypeSet{type, core::WiderType(type)};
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
  // What one rewrite makes may be what another needs.
  for (std::string before; std::exchange(before, config.Format()) != config.Format();) {
    for (const ListedRewrite& rewrite : kRewrites) {
      const auto formula = core::Formula::Parse(rewrite.formula);
      const Matches matches = FindMatches(config, formula, formula.root);
      if (!matches.is_possible || !HasSeparateTerms(config, formula)) continue;
      rewrites.insert(rewrite.name);
      for (const auto& made : core::MadeOperator::ParseList(rewrite.makes)) {
        AddMade(config, made, matches);
      }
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
