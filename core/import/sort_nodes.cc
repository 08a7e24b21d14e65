#include "core/import/sort_nodes.h"

#include <functional>
#include <queue>
#include <unordered_map>

namespace tenon::core {

void SortNodes(Graph& graph) {
  struct Entry {
    std::list<Node>::iterator node;
    int waiting_for = 0;
    std::vector<size_t> readers{};
  };
  std::vector<Entry> entries;
  std::unordered_map<const Value*, size_t> producers;
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    for (const Value* output : node->outputs) producers[output] = entries.size();
    entries.push_back({node});
  }

  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < entries.size(); ++i) {
    ForEachRead(*entries[i].node, [&](const Value* value) {
      const auto producer = producers.find(value);
      if (producer == producers.end()) return;
      entries[producer->second].readers.push_back(i);
      ++entries[i].waiting_for;
    });
    if (entries[i].waiting_for == 0) ready.push(i);
  }

  std::list<Node> sorted;
  while (!ready.empty()) {
    const Entry& entry = entries[ready.top()];
    ready.pop();
    sorted.splice(sorted.end(), graph.nodes, entry.node);
    for (const size_t reader : entry.readers) {
      if (--entries[reader].waiting_for == 0) ready.push(reader);
    }
  }
  if (!graph.nodes.empty()) {
    Fail(TENON_INVALID_MODEL, graph.nodes.front().Label(), ": it depends on a cycle");
  }
  graph.nodes = std::move(sorted);
}

}  // namespace tenon::core
