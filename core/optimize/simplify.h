// The rewrites that serve every provider.

#pragma once

#include <functional>

#include "core/graph/bound_node.h"
#include "core/graph/graph.h"

namespace tenon::core {

// Runs a node's real kernel on the tensors that it is bound to. False if there is no kernel.
using Evaluator = std::function<bool(const BoundNode&)>;

// Lower for a node that an earlier provider would take.
using Priority = std::function<size_t(const Node&)>;

// Whether any provider would take a node.
using IsTaken = absl::FunctionRef<bool(const Node&)>;

// Gives every value its type and what can be known of its shape. Expands composite operators, and
// widens the types of those that are not taken. Nodes must have their rules.
void Analyze(Model& model, IsTaken is_taken);

// Analyzes, and along the way folds constants, drops no-ops and fuses spelled-out operators.
void Simplify(Model& model, IsTaken is_taken, const Evaluator& evaluate, const Priority& priority);

}  // namespace tenon::core
