// The compiler's first pass, which gives every value its type and what can be known of its shape.

#pragma once

#include "core/compiler/ir/graph.h"
#include "core/compiler/rewrites/rewrites.h"
#include "core/host/providers.h"

namespace tenon::core {

// Infers each node in running order. Along the way, this expands composite operators, and computes
// an operator in a wider type if none of the `providers` has it for its own. With a `rewriter`, it
// also folds constants and applies the clean-up rewrites, so that each node is inferred from inputs
// that are already simplified. Without providers, there can be no rewriter, and nothing is widened.
void Propagate(Model& model, const Providers* providers, Rewriter* rewriter);

// Folding leaves data with symbols in the values that hold shapes, which later rewrites can read.
// This drops that data, since providers take any data before a run for a constant's.
void ForgetSymbolicData(Model& model);

}  // namespace tenon::core
