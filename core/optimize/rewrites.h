// Each rewrite looks at one node and those that feed it. It may change that node in place, keeping
// its outputs, and leaves the nodes that it made needless for Model::Sweep.

#pragma once

#include <optional>

#include "core/graph/graph.h"
#include "core/optimize/simplify.h"

namespace tenon::core {

// True if all outputs became constants. Otherwise a shape computation may get symbolic data.
bool FoldConstants(const Node& node, const Evaluator& evaluate);

// These need no count of readers, so they run while shapes are being inferred.
void MergeTransposes(Model& model, Node& node);
void FixReshapeTarget(Model& model, Node& node);
void DropNoOp(Model& model, Node& node);  // Turns it into an Identity.

void FoldIntoConv(Model& model, Node& node);

// These keep the original nodes as the fused one's parts.
void FuseActivation(Model& model, Node& node);
void FuseAttention(Model& model, Node& node);
void FuseLayerNorm(Model& model, Node& node);

// The producer of a value, if it is this standard operator.
inline Node* MadeBy(const Value* value, std::string_view op) {
  Node* producer = value->producer;
  return producer != nullptr && producer->rule != nullptr && producer->Is(op) ? producer : nullptr;
}

// Input `index` of a binary node, if it is one float32 constant that adds no axes to the other.
std::optional<float> ScalarOperand(const Node& node, size_t index);

// The permutation of a Transpose node, if its input's rank is known.
std::optional<Dims> Permutation(const Node& transpose);

}  // namespace tenon::core
