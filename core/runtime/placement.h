// Deciding where each node runs and where each value lives.

#pragma once

#include <memory>
#include <vector>

#include "core/graph/graph.h"
#include "core/runtime/provider.h"

namespace tenon::core {

struct Providers {
  std::vector<std::unique_ptr<Provider>> all;  // In order of priority.
  Provider* cpu = nullptr;
  bool cpu_only_for_shapes = false;
};

// Offers each node to the providers in turn. If any is left over, fails with all of them.
void ClaimNodes(Model& model, const Providers& providers);

// Puts a copy wherever a value is needed in other memory than the one that it was made in.
void InsertCopies(Model& model);

// Gathers the nodes of providers that compile subgraphs into as few as form no cycle.
void GroupSubgraphs(Model& model);

}  // namespace tenon::core
