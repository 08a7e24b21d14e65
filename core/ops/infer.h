// Applying rules to nodes.

#pragma once

#include "core/graph/bound_node.h"
#include "core/graph/graph.h"

namespace tenon::core {

// Works out a node's output types and shapes from what is known of its inputs and branches. Inside
// a branch, shapes that do not fit are no error yet, since the branch may never be taken with them.
void Infer(Model& model, const Node& node, bool in_branch);

// Shapes a node's outputs in a run, and in a subgraph those of every part.
void InferForRun(const BoundNode& node);

// The result of a Shape or Size node, which is symbolic if its input's shape is.
Dims Measure(const BoundNode& node);

// A node that a rewrite has made, with its rule looked up.
Node WithRule(Node node);

}  // namespace tenon::core
