// Patterns over the graph, written like the formulas that they stand for.

#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "core/graph/graph.h"

namespace tenon::core {

// A pattern that stands twice in a larger one matches the same value both times.
class Pattern {
 public:
  static Pattern Any();
  static Pattern AnyScalar();
  static Pattern Scalar(double value);
  // Inputs after those given may be anything. Add and Mul match in either order.
  static Pattern Op(std::string_view op, std::vector<Pattern> inputs);

  friend Pattern operator|(const Pattern& a, const Pattern& b);
  friend Pattern operator+(const Pattern& a, const Pattern& b) { return Op("Add", {a, b}); }
  friend Pattern operator-(const Pattern& a, const Pattern& b) { return Op("Sub", {a, b}); }
  friend Pattern operator*(const Pattern& a, const Pattern& b) { return Op("Mul", {a, b}); }
  friend Pattern operator/(const Pattern& a, const Pattern& b) { return Op("Div", {a, b}); }

 private:
  friend class Match;
  struct Term;

  explicit Pattern(Term term);

  std::shared_ptr<const Term> term_;
};

class Match {
 public:
  static std::optional<Match> Find(const Pattern& pattern, Node& root);

  // Null for a pattern in an alternative that was not taken.
  Value* operator[](const Pattern& pattern) const;
  // In running order, with the root last.
  const std::vector<Node*>& nodes() const { return nodes_; }

 private:
  bool Bind(const Pattern& pattern, Value* value, std::optional<float> scalar);
  bool BindInputs(const Pattern::Term& term, const Node& node, bool swapped);

  std::vector<std::pair<const Pattern::Term*, Value*>> bindings_;
  std::vector<Node*> nodes_;
};

// Puts `fused` in the place of the last of `parts`, and keeps them in it. Does nothing if anyone
// else reads a value between the parts, a graph's output included.
void Replace(Model& model, const std::vector<Node*>& parts, Node fused);

}  // namespace tenon::core
