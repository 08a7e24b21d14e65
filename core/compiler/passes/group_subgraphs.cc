// Each node gets a level, which counts how often a value leaves a subgraph on the way to that node.
// The nodes of one provider on one level can form a subgraph without a cycle: whatever they read
// from outside is made on a lower level, or on their level by a node that is in no subgraph and can
// run first. With providers A and B, for example:
//
//   nodes    A1 -> A2 -> B1 -> A3      subgraphs   {A1, A2}, {B1}, {A3}
//   levels   0     0     1     2

#include <algorithm>
#include <iterator>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "core/compiler/ir/patch.h"
#include "core/compiler/passes/placement.h"

namespace tenon::core {
namespace {

const Provider* SubgraphProvider(const Node& node) {
  return node.provider != nullptr && node.provider->compiles_subgraphs() ? node.provider : nullptr;
}

// Only nodes with the same owner can share a subgraph. A node that is in no subgraph has an empty
// name here, so that it sorts first.
std::tuple<std::string_view, uint64_t, int> OwnerOf(const Node& node) {
  const Provider* provider = SubgraphProvider(node);
  if (provider == nullptr) return {};
  return {provider->name(), provider->Has(TENON_SPLITS_BY_OUTPUT) ? node.needed_by : 0,
          node.subgraph};
}

void GroupGraph(Graph& graph) {
  for (Node& node : graph.nodes) {
    for (Graph& branch : node.branches) GroupGraph(branch);
  }
  for (const std::vector<const Node*>& members : FindSubgraphs(graph)) {
    ApplyPatch(*members[0],
               Patch::Of(Enclose(kSubgraphSchema, members), {members.begin() + 1, members.end()}));
  }
}

}  // namespace

std::vector<std::vector<const Node*>> FindSubgraphs(Graph& graph) {
  if (std::ranges::none_of(graph.nodes, SubgraphProvider)) return {};
  std::unordered_map<const void*, size_t> levels;
  for (const Node& node : graph.nodes) {
    size_t level = 0;
    ForEachRead(node, [&](const Value* input) {
      if (input->graph != &graph || input->producer == nullptr) return;
      const Node& source = *input->producer;
      const bool leaves = SubgraphProvider(source) != nullptr && OwnerOf(source) != OwnerOf(node);
      level = std::max(level, levels[&source] + (leaves ? 1 : 0));
    });
    levels[&node] = level;
  }
  const auto key = [&](const Node& node) { return std::pair(levels[&node], OwnerOf(node)); };
  graph.nodes.sort([&](const Node& a, const Node& b) { return key(a) < key(b); });
  size_t position = 0;
  for (Node& node : graph.nodes) node.position = position++;

  std::vector<std::vector<const Node*>> subgraphs;
  for (const Node& node : graph.nodes) {
    if (SubgraphProvider(node) == nullptr) continue;
    if (subgraphs.empty() || key(*subgraphs.back()[0]) != key(node)) subgraphs.emplace_back();
    subgraphs.back().push_back(&node);
  }
  return subgraphs;
}

void GroupSubgraphs(Model& model) {
  NumberNodes(model.graph);
  GroupGraph(model.graph);
}

}  // namespace tenon::core
