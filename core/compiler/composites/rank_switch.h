// Running a composite whose formula depends on a rank that only the run knows.
//
// The formula is written once for each rank. A node `tenon.ByRank` has those that fit as its
// branches, and runs the one for the rank that it is given:
//
//   y = GlobalLpPool(x)   becomes   y = ByRank(x) { rank 3: ... ReduceSum(axes = [2]) ...
//                                                   rank 4: ... ReduceSum(axes = [2, 3]) ...
//                                                   ... }

#pragma once

#include <list>

#include "absl/functional/function_ref.h"
#include "core/compiler/ir/graph.h"

namespace tenon::core {

// Is given a copy of a composite in which one input has a rank. Returns the nodes that replace the
// copy, or throws an Error if that rank does not fit.
using ExpandVariant = absl::FunctionRef<std::list<Node>(const Node& variant)>;

// Returns the ByRank node that replaces `node`, which needs to know the rank of `input`.
Node SwitchOnRank(Model& model, const Node& node, Value* input, ExpandVariant expand);

}  // namespace tenon::core
