// The rewrites among one provider's nodes, into the domain tenon.lowered.

#pragma once

#include "absl/functional/function_ref.h"
#include "core/graph/graph.h"

namespace tenon::core {

// Whether the provider that a node names would take it.
using Acceptance = absl::FunctionRef<bool(const Node&)>;

// Moves a bias, a residual sum and an activation into the product that they follow.
void FuseEpilogues(Model& model, Acceptance accepts);

// Stores images with their channels last, from each convolution or pool for as far as the
// operators after it allow.
void UseChannelsLast(Model& model, Acceptance accepts);

// The same node in the lowered domain. It has no rule if there is no such operator.
Node Lowered(Node node);

}  // namespace tenon::core
