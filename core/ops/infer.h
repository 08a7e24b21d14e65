// Applying rules to nodes.

#pragma once

#include "core/graph/bound_node.h"
#include "core/graph/graph.h"

namespace tenon::core {

// Gives a node of the model its rule, if it has one, and checks its attributes' names. A provider's
// own rule serves an operator that is unknown or only a composite.
void AssignRule(Model& model, Node& node, const Rule* providers_own = nullptr);

// How to go through the nodes of a body, once its inputs are described.
struct BodyPass {
  // A trial only infers, and can be repeated with other shapes.
  absl::FunctionRef<void(Graph& body, bool is_trial)> run;
  bool in_trial;  // Whether the node that has the body is itself only being tried.
};

// Works out a node's output types and shapes from what is known of its inputs and bodies. Inside a
// body, shapes that do not fit are no error yet, since it may never run with them.
void Infer(Model& model, Node& node, bool in_branch, const BodyPass* pass = nullptr);

// Shapes a node's outputs in a run, and in a subgraph those of every part.
void InferForRun(const BoundNode& node);

// The result of a Shape or Size node, which is symbolic if its input's shape is.
Dims Measure(const BoundNode& node);

// A node that a rewrite has made, with its rule looked up.
Node WithRule(Node node);

}  // namespace tenon::core
