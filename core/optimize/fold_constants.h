// Computes at load time what does not depend on the inputs' data.

#pragma once

#include "core/graph/graph.h"
#include "core/optimize/simplify.h"

namespace tenon::core {

// Within an allowance for the whole model. What it does not fold is computed in each run.
class ConstantFolder {
 public:
  ConstantFolder(Model& model, const Evaluator& evaluate);

  // True if the node's outputs have become constants. Otherwise a shape among them may still have
  // been given its data, with symbols.
  bool Fold(const Node& node);

 private:
  bool Affords(const Node& node);

  const Evaluator& evaluate_;
  double allowance_;
};

}  // namespace tenon::core
