// Running the rewrites of rewrites.def, and what they share.

#pragma once

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "core/graph/graph.h"

namespace tenon::core {

enum class Stage : uint8_t {
  kCleanUp,  // Needs no count of readers, so it runs while shapes are being inferred.
  kFold,
  kFusion,  // Keeps the original nodes as the fused one's parts.
  // These two are among one provider's nodes, and into the domain tenon.lowered.
  kLower,
  kGroup,  // Makes nodes with bodies, so it follows the insertion of copies.
};

// Each rewrite looks at one node and those that feed it. It may change that node in place, keeping
// its outputs, and leaves the nodes that it made needless for Model::Sweep.
void Rewrite(Stage stage, Model& model, Node& node);

// Whether the provider that a node names would take it.
using Acceptance = absl::FunctionRef<bool(const Node&)>;

void Lower(Stage stage, Model& model, Acceptance accepts);

#define REWRITE(stage, function, source) void function(Model& model, Node& node);
#define LOWERING(stage, function, source) void function(Model& model, Acceptance accepts);
#define WHEN(...)
#define MAKES(...)
#include "core/optimize/rewrites.def"
#undef REWRITE
#undef LOWERING
#undef WHEN
#undef MAKES

// The same node in the lowered domain. It has no rule if there is no such operator.
Node Lowered(Node node);

// The producer of a value, if it is this standard operator.
inline Node* MadeBy(const Value* value, std::string_view op) {
  Node* producer = value->local_producer();
  return producer != nullptr && producer->rule != nullptr && producer->Is(op) ? producer : nullptr;
}

// Input `index` of a binary node, if it is one float32 constant that adds no axes to the other.
std::optional<float> ScalarOperand(const Node& node, size_t index);

// The permutation of a Transpose node, if its input's rank is known.
std::optional<Dims> Permutation(const Node& transpose);

// The shape of a Reshape's output if none of the sizes that are computed for it is zero.
Dims WantedShape(const Node& reshape);

// Whether at most one of these sizes can be zero. If that one is, and Reshape takes its input's
// size in its place, the count of elements is wrong and the model fails as it is written.
bool HasOneFreeSize(Shape shape);

// Whether a Reshape that unfolds has the `wanted` shape in every run that it does not fail.
bool UnfoldsAsWanted(const Node& unfold, Shape wanted);

// PyTorch swaps the last two axes by folding the others into one, transposing and unfolding. Given
// the Reshape that may unfold, returns the one that folds, if any.
const Node* FoldBefore(const Node& unfold);

}  // namespace tenon::core
