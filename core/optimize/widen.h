// Computes an operator in a wider type, between Casts, where no provider has it for a narrow one.

#pragma once

#include <list>
#include <unordered_map>

#include "core/graph/graph.h"

namespace tenon::core {

class Widener {
 public:
  // If it `chains`, a result that goes to another widened node is not rounded on the way.
  Widener(Model& model, bool chains) : model_(model), chains_(chains) {}

  static bool Applies(const Node& node);
  // The nodes that stand for this one.
  std::list<Node> Widen(const Node& node);

 private:
  using Twins = std::unordered_map<const Value*, Value*>;

  Model& model_;
  bool chains_;
  Twins unrounded_;
  Twins converted_;
};

}  // namespace tenon::core
