#pragma once

#include "core/graph/graph.h"

namespace tenon::core {

// Puts each node after those that it reads, and otherwise keeps their order. Refuses a cycle.
void SortNodes(Graph& graph);

}  // namespace tenon::core
