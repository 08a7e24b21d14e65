// The matcher backtracks. Each function binds one piece of the formula, and then calls `rest` to
// bind all that remains. If that fails, the function undoes its binding and tries its next choice.

#include "core/compiler/rewrites/match.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tenon::core {
namespace {

// A quantized group has the record of its centre, but computes something else.
bool Fits(const Term& term, const Node& node, bool groups_fit) {
  if (node.domain == kQuantizedDomain) {
    return groups_fit && term.Names(kOnnxDomain, node.op, node.schema->properties);
  }
  return term.Names(node.domain, node.op, node.schema->properties);
}

// A quick test that spares most nodes the full matching.
bool MayBeRoot(const Formula& formula, size_t index, const Node& node, bool groups_fit) {
  const Term& term = formula.terms[index];
  if (term.kind != Term::Kind::kEither) return Fits(term, node, groups_fit);
  return MayBeRoot(formula, term.operands[0], node, groups_fit) ||
         MayBeRoot(formula, term.operands[1], node, groups_fit);
}

}  // namespace

bool Match::ForEach(bool root_may_be_group, absl::FunctionRef<bool()> accept) {
  if (root_.schema == nullptr || !MayBeRoot(formula_, formula_.root, root_, root_may_be_group)) {
    return false;
  }
  values_.assign(formula_.terms.size(), nullptr);
  const auto output =
      std::ranges::find_if(root_.outputs, [](const Value* value) { return value != nullptr; });
  return output != root_.outputs.end() && Bind(formula_.root, *output, std::nullopt, accept);
}

bool Match::Bind(size_t term, Value* value, std::optional<float> scalar, Rest rest) {
  if (value == nullptr) return false;
  if (values_[term] != nullptr) return values_[term] == value && rest();
  values_[term] = value;
  if (BindTerm(formula_.terms[term], value, scalar, rest)) return true;
  values_[term] = nullptr;
  return false;
}

bool Match::BindTerm(const Term& term, Value* value, std::optional<float> scalar, Rest rest) {
  // Exporters round their constants in different ways. In a graph of 16-bit floats, a constant may
  // be off by up to half a step of that type.
  const double tolerance = value->stands_for == kFloat16    ? 0x1p-11
                           : value->stands_for == kBfloat16 ? 0x1p-8
                                                            : 1e-6;
  switch (term.kind) {
    case Term::Kind::kAny:
      return rest();
    case Term::Kind::kAnyScalar:
      return scalar && rest();
    case Term::Kind::kScalar:
      return scalar &&
             (*scalar == term.number ||
              std::abs(*scalar - term.number) < tolerance * term.number) &&
             rest();
    case Term::Kind::kEither:
      return Bind(term.operands[0], value, scalar, rest) ||
             Bind(term.operands[1], value, scalar, rest);
    case Term::Kind::kOperator:
      break;
  }
  const Node* node = Source(value);
  return node != nullptr && Fits(term, *node, node == &root_) && BindOperator(term, *node, rest);
}

bool Match::BindOperator(const Term& term, const Node& node, Rest rest) {
  if (term.is_at_any_input) {
    // The limit keeps a node with thousands of inputs from taking quadratic time.
    for (size_t i = 0; i < std::min<size_t>(node.inputs.size(), 8); ++i) {
      if (Bind(term.operands[0], node.inputs[i], std::nullopt, rest)) return true;
    }
    return false;
  }
  const bool may_swap = node.Has(kCommutative) && node.inputs.size() == 2 && !term.operands.empty();
  return BindOperands(term, node, 0, /*is_swapped=*/false, rest) ||
         (may_swap && BindOperands(term, node, 0, /*is_swapped=*/true, rest));
}

bool Match::BindOperands(const Term& term, const Node& node, size_t next, bool is_swapped,
                         Rest rest) {
  if (next == term.operands.size()) return rest();
  const size_t input = is_swapped ? 1 - next : next;
  return Bind(term.operands[next], node.input(input), ScalarOperand(node, input),
              [&] { return BindOperands(term, node, next + 1, is_swapped, rest); });
}

Value* Match::operator[](std::string_view name) const {
  const size_t term = formula_.Find(name);
  if (term == values_.size()) Fail(TENON_INTERNAL_ERROR, "the formula has no term named ", name);
  return values_[term];
}

std::vector<const Node*> Match::inner_nodes() const {
  std::vector<const Node*> nodes;
  for (size_t term = 0; term < values_.size(); ++term) {
    if (values_[term] == nullptr || formula_.terms[term].kind != Term::Kind::kOperator) continue;
    const Node* node = values_[term]->producer;
    if (node != &root_ && std::ranges::count(nodes, node) == 0) nodes.push_back(node);
  }
  return nodes;
}

const Node* Match::Source(const Value* value, std::string_view op) const {
  const Node* node = value != nullptr && value->graph == root_.graph ? value->producer : nullptr;
  if (node == nullptr || node->schema == nullptr || node->is_replaced) return nullptr;
  return op.empty() || node->Is(op) ? node : nullptr;
}

Patch Match::Fuse(Node fused, std::vector<const Node*> absorbed) const {
  std::ranges::sort(absorbed, {}, &Node::position);
  for (const Node* part : absorbed) fused.parts.push_back(*part);
  fused.parts.push_back(root_);
  fused.name = root_.name;
  fused.outputs = root_.outputs;
  return Patch::Of(std::move(fused), std::move(absorbed));
}

Patch Match::Fuse(Node fused) const { return Fuse(std::move(fused), inner_nodes()); }

std::optional<float> ScalarOperand(const Node& node, size_t index) {
  const Value* value = node.input(index);
  if (value == nullptr || !value->is_constant() || value->type() != kFloat32 ||
      value->tensor.count() != 1 || !value->tensor.is_aligned()) {
    return std::nullopt;
  }
  for (const Value* other : node.inputs) {
    if (other != value && other != nullptr && other->tensor.rank() >= value->tensor.rank()) {
      return value->tensor.As<const float>()[0];
    }
  }
  return std::nullopt;
}

std::optional<Dims> Permutation(const Node& transpose) {
  if (!transpose.output()->tensor.has_rank()) return std::nullopt;
  return ResolvePermutation(transpose.attributes().Ints("perm"), transpose.output()->tensor.rank());
}

Node Lowered(Node node) {
  node.SetOperator(Text(kLoweredDomain, ".", node.op), 1);
  return node;
}

}  // namespace tenon::core
