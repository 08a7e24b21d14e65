// Constant folding: computing at load time what does not depend on the data of the model's inputs.

#pragma once

#include <optional>

#include "core/compiler/ir/patch.h"
#include "core/host/provider.h"

namespace tenon::core {

// The work of all folds together is limited by an allowance, so that a small file cannot make
// loading take long. A node that is not folded is computed in each run.
class ConstantFolder {
 public:
  // `keeps_packed_weights` says that the products will go to a provider that reads such weights.
  ConstantFolder(Model& model, bool keeps_packed_weights);

  // Computes a node with the kernels of `cpu`, and returns the patch that replaces its outputs by
  // constants. If it returns nothing, an output that holds a shape may still have got symbolic
  // data.
  std::optional<Patch> Fold(const Node& node, const Provider& cpu);

 private:
  bool Affords(const Node& node);

  double allowance_;  // In bytes that folds may still read or write.
  bool keeps_packed_weights_;
};

}  // namespace tenon::core
