// Finds the constants that folding must not expand, because products can read them as they are.

#pragma once

#include "core/compiler/ir/graph.h"

namespace tenon::core {

// Whether a conversion turns 16-bit floats into the float32 weights of products. Its result can
// stay in 16 bits, so that a large model is never in memory at twice its size.
bool OnlyWidensWeights(const Node& cast);

// Whether a node would expand packed weights that products and Gathers can read as they are. Packed
// constants that have any other reader are folded, so that no run has to decode them.
bool ExpandsPackedWeights(const Node& node);

}  // namespace tenon::core
