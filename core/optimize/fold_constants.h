// Computes at load time what does not depend on the inputs' data.

#pragma once

#include "core/graph/graph.h"
#include "core/optimize/simplify.h"

namespace tenon::core {

// True if all outputs became constants. Otherwise a shape computation may get symbolic data.
bool FoldConstants(const Node& node, const Evaluator& evaluate);

}  // namespace tenon::core
