// If no provider has an operator for a narrow element type, it is computed in a wider one:
//
//   y = Erf(x), in float16   becomes   y = Cast<float16>(Erf(Cast<float32>(x)))

#pragma once

#include <list>
#include <unordered_map>
#include <unordered_set>

#include "core/compiler/ir/graph.h"

namespace tenon::core {

class Widener {
 public:
  // With `keeps_results_wide`, a result that goes to another widened node is not rounded on the
  // way.
  Widener(Model& model, bool keeps_results_wide)
      : model_(model), keeps_results_wide_(keeps_results_wide) {}

  // Whether the node has a narrow operand, and would mean the same in wider types.
  static bool Applies(const Node& node);
  // Whether the node only moves elements that have just been computed in a wider type. It is then
  // widened too, although it could run as it is, so that no Casts stand in the way of a fusion.
  bool FollowsWideNodes(const Node& node);
  // Returns drafts of the nodes that replace this one.
  std::list<Node> Widen(const Node& node);

 private:
  Model& model_;
  bool keeps_results_wide_;
  // For a narrow value, the wide result that it was rounded from.
  std::unordered_map<const Value*, Value*> unrounded_;
  // For a narrow value, the result of the latest Cast that widened it.
  std::unordered_map<const Value*, Value*> converted_;
  // The narrow values that join wide results to narrow ones, as a key-value cache does. They stay
  // narrow, but the nodes after them are widened.
  std::unordered_set<const Value*> joined_;
};

}  // namespace tenon::core
