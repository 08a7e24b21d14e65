// Placement decides which provider runs each node, and in whose memory each value lies.

#pragma once

#include "core/compiler/ir/graph.h"
#include "core/host/providers.h"

namespace tenon::core {

// Offers each node that has no provider yet to the providers, in the user's order, and lets them
// choose their subgraphs. If no provider takes a fusion, its parts return. If any node is left
// over, this fails with a list of them all.
void ClaimNodes(Model& model, const Providers& providers);

// Inserts an Upload or a Download wherever a value is needed in other memory than it was made in.
void InsertCopies(Model& model);

// Once the copies are in place, these tell on which device an input or an output of the model could
// lie all along. They return null if the host needs the data too.
const Provider* DeviceThatReads(const Value* input);
const Provider* DeviceThatMakes(const Value* output);

// Lists the nodes of each subgraph that GroupSubgraphs would form in this graph, without its
// branches. This sorts the graph's nodes so that those of one subgraph are adjacent.
std::vector<std::vector<const Node*>> FindSubgraphs(Graph& graph);

// Gathers the nodes of each provider that compiles subgraphs into as few subgraphs as form no
// cycle.
void GroupSubgraphs(Model& model);

}  // namespace tenon::core
