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
#include "core/graph/graph.h"

namespace tenon::core {

// The one node that stands for `node`. `expand` is given copies of `node` in which `input` has a
// rank. It returns the nodes that stand for the copy, or throws an Error if the rank does not fit.
std::list<Node> SwitchOnRank(Model& model, const Node& node, Value* input,
                             absl::FunctionRef<std::list<Node>(Node&)> expand);

}  // namespace tenon::core
