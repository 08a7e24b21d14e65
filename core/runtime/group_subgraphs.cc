// A node's level counts how often, on the way to it, a value leaves a subgraph. One provider's
// nodes on one level can run together: whatever they read from outside is made on a lower level,
// or on theirs by a node that is in no subgraph and can go first.

#include <algorithm>
#include <iterator>
#include <tuple>
#include <unordered_map>

#include "core/runtime/placement.h"

namespace tenon::core {
namespace {

constexpr Rule kSubgraphRule = {.trait = Trait::kSubgraph};

Provider* Owner(const Node& node) {
  return node.provider != nullptr && node.provider->compiles_subgraphs() ? node.provider : nullptr;
}

void Group(Graph& graph) {
  for (Node& node : graph.nodes) {
    for (Graph& branch : node.branches) Group(branch);
  }
  if (std::ranges::none_of(graph.nodes, Owner)) return;

  struct Place {
    int level;
    const Provider* owner;
  };
  std::unordered_map<const Node*, Place> places;
  std::unordered_map<const Value*, Place> origins;
  for (const Node& node : graph.nodes) {
    Place place = {0, Owner(node)};
    ForEachRead(node, [&](const Value* input) {
      const auto origin = origins.find(input);
      if (origin == origins.end()) return;
      const auto [level, owner] = origin->second;
      place.level =
          std::max(place.level, owner != nullptr && owner != place.owner ? level + 1 : level);
    });
    places[&node] = place;
    for (const Value* output : node.outputs) origins[output] = place;
  }
  const auto key = [&](const Node& node) {
    const Place& place = places.at(&node);
    return std::tuple(place.level, place.owner != nullptr,
                      std::string_view(place.owner != nullptr ? place.owner->name() : ""));
  };
  graph.nodes.sort([&](const Node& a, const Node& b) { return key(a) < key(b); });

  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    if (Owner(*node) == nullptr) continue;
    const auto end = std::find_if(node, graph.nodes.end(),
                                  [&](const Node& other) { return key(other) != key(*node); });
    *node = Enclose(kTenonDomain, "Subgraph",
                    {std::make_move_iterator(node), std::make_move_iterator(end)});
    node->rule = &kSubgraphRule;
    graph.nodes.erase(std::next(node), end);
  }
}

}  // namespace

void GroupSubgraphs(Model& model) {
  Group(model.graph);
  model.Sweep();
}

}  // namespace tenon::core
