#include "core/optimize/pattern.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/ops/infer.h"
#include "core/optimize/rewrites.h"

namespace tenon::core {

struct Pattern::Term {
  enum class Kind : uint8_t { kAny, kScalar, kOp, kEither };

  Kind kind;
  std::optional<double> value{};
  std::string_view op{};
  std::vector<Pattern> operands{};
};

Pattern::Pattern(Term term) : term_(std::make_shared<const Term>(std::move(term))) {}
Pattern Pattern::Any() { return Pattern({Term::Kind::kAny}); }
Pattern Pattern::AnyScalar() { return Pattern({Term::Kind::kScalar}); }
Pattern Pattern::Scalar(double value) { return Pattern({Term::Kind::kScalar, value}); }
Pattern Pattern::Op(std::string_view op, std::vector<Pattern> inputs) {
  return Pattern({.kind = Term::Kind::kOp, .op = op, .operands = std::move(inputs)});
}
Pattern operator|(const Pattern& a, const Pattern& b) {
  return Pattern({.kind = Pattern::Term::Kind::kEither, .operands = {a, b}});
}

std::optional<Match> Match::Find(const Pattern& pattern, Node& root) {
  Match match;
  if (root.output() == nullptr || !match.Bind(pattern, root.output(), {})) return std::nullopt;
  return match;
}

Value* Match::operator[](const Pattern& pattern) const {
  for (const auto& [term, value] : bindings_) {
    if (term == pattern.term_.get()) return value;
  }
  return nullptr;
}

bool Match::Bind(const Pattern& pattern, Value* value, std::optional<float> scalar) {
  using Kind = Pattern::Term::Kind;
  if (value == nullptr) return false;
  const Pattern::Term& term = *pattern.term_;
  if (const Value* bound = (*this)[pattern]) return bound == value;
  // Tries one alternative, and forgets what it bound if it fails.
  const auto attempt = [&](const auto& alternative) {
    const size_t binding_count = bindings_.size();
    const size_t node_count = nodes_.size();
    if (alternative()) return true;
    bindings_.resize(binding_count);
    nodes_.resize(node_count);
    return false;
  };
  if (term.kind == Kind::kScalar) {
    // Exporters round their constants in different ways.
    constexpr double kTolerance = 1e-6;
    if (!scalar || (term.value && !(std::abs(*scalar / *term.value - 1) < kTolerance))) {
      return false;
    }
  } else if (term.kind == Kind::kEither) {
    if (!attempt([&] { return Bind(term.operands[0], value, scalar); }) &&
        !attempt([&] { return Bind(term.operands[1], value, scalar); })) {
      return false;
    }
  } else if (term.kind == Kind::kOp) {
    Node* node = MadeBy(value, term.op);
    const bool commutes = term.op == "Add" || term.op == "Mul";
    if (node == nullptr ||
        !(attempt([&] { return BindInputs(term, *node, false); }) ||
          (commutes && attempt([&] { return BindInputs(term, *node, true); })))) {
      return false;
    }
    if (std::ranges::find(nodes_, node) == nodes_.end()) nodes_.push_back(node);
  }
  bindings_.emplace_back(&term, value);
  return true;
}

bool Match::BindInputs(const Pattern::Term& term, const Node& node, bool swapped) {
  for (size_t i = 0; i < term.operands.size(); ++i) {
    const size_t index = swapped ? 1 - i : i;
    if (!Bind(term.operands[i], node.input(index), ScalarOperand(node, index))) return false;
  }
  return true;
}

void Replace(Model& model, const std::vector<Node*>& parts, Node fused) {
  Node& root = *parts.back();
  std::unordered_map<const Value*, int> inner_readers;
  for (const Node* part : parts) {
    for (const Value* input : part->inputs) ++inner_readers[input];
  }
  for (const Value* input : fused.inputs) inner_readers.erase(input);
  for (const Node* part : parts) {
    if (part != &root && inner_readers[part->output()] != part->output()->readers) {
      return model.Record(fused.op, root,
                          Text("\"", part->output()->name, "\" has another reader"));
    }
  }
  for (const Node* part : parts) fused.parts.push_back(*part);
  fused.name = root.name;
  fused.outputs = root.outputs;
  root = WithRule(std::move(fused));
}

}  // namespace tenon::core
