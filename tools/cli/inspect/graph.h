// Describes the optimized graph for the page: its values, its edges and its nodes' attributes.

#pragma once

#include "tenon/tenon.hpp"
#include "tools/cli/common/reporting.h"

namespace tenon::cli {

// Adds to the report of `tenon inspect --json`:
//
//   values   the name, type and shape of each value, and the elements of a small constant
//   graphs   the inputs and outputs of each graph that has steps, starting with the main graph
//   nodes    each node's inputs, outputs and attributes, and its graph unless it is part of a step
//
// Inputs and outputs are indices into `values`. A dimension is a size, null if nothing is known of
// it, or a negative number for one of the compiler's symbols, which stand for equal sizes.
void AddGraph(const Session& session, Json& report);

}  // namespace tenon::cli
