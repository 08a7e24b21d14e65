// Removes nodes that do nothing: their readers read the node's input instead.

#include <algorithm>

#include "core/compiler/rewrites/match.h"

namespace tenon::core {
namespace {

Proposal DropIf(bool is_no_op, const Match& match) {
  if (!is_no_op) return std::nullopt;
  return Patch::Forwarding(match.root().output(), match["x"]);
}

}  // namespace

Proposal DropCastToSameType(const Match& match) {
  return DropIf(match["x"]->type() == match.root().output()->type(), match);
}

Proposal DropJoinOfOne(const Match& match) {
  return DropIf(match.root().inputs.size() == 1, match);
}

// The patch is refused if anything reads the mask.
Proposal DropDropout(const Match& match) {
  const Value* training = match.root().input(2);
  return DropIf(training == nullptr || (training->is_constant() && training->tensor.count() == 1 &&
                                        !training->tensor.As<const bool>()[0]),
                match);
}

Proposal DropTransposeInPlace(const Match& match) {
  const std::optional<Dims> order = Permutation(match.root());
  return DropIf(order && std::ranges::is_sorted(*order), match);
}

Proposal DropViewOfSameShape(const Match& match) {
  const Tensor& input = match["x"]->tensor;
  const Tensor& output = match.root().output()->tensor;
  return DropIf(match.root().Is("Identity") || (input.has_rank() && output.has_rank() &&
                                                SameShape(input.shape(), output.shape())),
                match);
}

// Replaces an If whose condition is constant by the nodes of the branch that it would run.
Proposal InlineTakenBranch(const Match& match) {
  const Value& condition = *match["condition"];
  if (!condition.is_constant() || condition.tensor.count() != 1) return std::nullopt;
  const Node& choice = match.root();
  const Graph& taken = choice.branches[condition.tensor.As<const bool>()[0] ? 0 : 1];
  Patch patch = {.nodes = taken.nodes};
  for (size_t i = 0; i < taken.outputs.size(); ++i) {
    if (choice.outputs[i] != nullptr) {
      patch.forwards.emplace_back(choice.outputs[i], taken.outputs[i]);
    }
  }
  return patch;
}

}  // namespace tenon::core
