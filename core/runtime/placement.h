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

// The place in `all` of the first provider that would take a node, or their count.
size_t FirstTaker(const Providers& providers, const Node& node);

// Gives each operator between DequantizeLinear and QuantizeLinear nodes to a provider that takes
// them as one node of the domain tenon.quantized, unless an earlier one wants any of them.
void ClaimQuantizedGroups(Model& model, const Providers& providers);

// Offers each other node to the providers in turn. If any is left over, fails with all of them.
void ClaimNodes(Model& model, const Providers& providers);

// Puts a copy wherever a value is needed in other memory than the one that it was made in.
void InsertCopies(Model& model);

// Once the copies are in: the device that a model's input or output could lie on all along, if the
// host has no use for its data.
std::vector<const Provider*> DevicesThatRead(const Model& model);
const Provider* DeviceThatMakes(const Value* output);

// Gathers the nodes of providers that compile subgraphs into as few as form no cycle.
void GroupSubgraphs(Model& model);

}  // namespace tenon::core
