#include "core/compiler/ir/patch.h"

#include <algorithm>
#include <iterator>
#include <unordered_set>

namespace tenon::core {
namespace {

// Holds nodes and values alike, since each instance of a hash table costs kilobytes of code.
using PointerSet = std::unordered_set<const void*>;

// Whether a use lies in one of these nodes, or at any depth in their branches.
bool LiesIn(const Use& use, const PointerSet& nodes) {
  for (const Node* node = use.node != nullptr ? use.node : use.graph->owner; node != nullptr;
       node = node->graph->owner) {
    if (nodes.contains(node)) return true;
  }
  return false;
}

bool IsReadOutside(const Value* value, const PointerSet& nodes) {
  return !std::ranges::all_of(value->uses, [&](const Use& use) { return LiesIn(use, nodes); });
}

// Whether a value of the model is at hand just before `place` runs.
bool ExistsAt(const Value* value, const Node* place) {
  if (value->is_constant()) return value->tensor.data() != nullptr || value->tensor.count() == 0;
  while (place != nullptr && place->graph != value->graph) place = place->graph->owner;
  return place != nullptr &&
         (value->producer == nullptr || value->producer->position <= place->position);
}

// Removes the producers of these values if nothing reads them any more, and so on upstream.
void EraseUpstream(std::vector<Value*> values) {
  while (!values.empty()) {
    Value* value = values.back();
    values.pop_back();
    if (!value->uses.empty() || value->is_pinned) continue;
    if (value->is_constant()) value->tensor.Detach();
    if (value->producer == nullptr || IsRead(*value->producer)) continue;
    ForEachRead(*value->producer, [&](Value* input) { values.push_back(input); });
    Erase(*value->producer);
  }
}

}  // namespace

Patch Patch::Of(Node node, std::vector<const Node*> absorbed) {
  Patch patch = {.absorbed = std::move(absorbed)};
  patch.nodes.push_back(std::move(node));
  return patch;
}

Patch Patch::Forwarding(Value* from, Value* to) { return {.forwards = {{from, to}}}; }

std::optional<std::string> CheckPatch(const Node& root, const Patch& patch) {
  std::vector<const Node*> removed_nodes = patch.absorbed;
  removed_nodes.push_back(&root);
  const PointerSet removed(removed_nodes.begin(), removed_nodes.end());
  if (removed.size() != removed_nodes.size()) return "it removes a node twice";

  PointerSet made;  // What the patch makes, forwards or folds.
  for (const Node& node : patch.nodes) made.insert(node.outputs.begin(), node.outputs.end());
  for (const auto& [from, to] : patch.forwards) made.insert(from);
  for (const auto& [value, contents] : patch.constants) made.insert(value);
  for (const Node* node : removed_nodes) {
    if (node->graph != root.graph) return Text("\"", node->Name(), "\" is in another graph");
    // The patch goes to the root's place, which may be too late for the readers of an earlier node.
    const bool may_be_remade = node->position >= root.position;
    for (const Value* output : node->outputs) {
      if (output == nullptr || (may_be_remade && made.contains(output))) continue;
      if (IsReadOutside(output, removed)) return Text("\"", output->name, "\" has another reader");
    }
  }

  made.clear();
  const auto is_missing = [&](const Value* value) {
    return value != nullptr && !made.contains(value) &&
           (removed.contains(value->producer) || !ExistsAt(value, &root));
  };
  const auto refuse = [](const Value* value) {
    return Text("it needs \"", value->name, "\", which would not exist at that place");
  };
  for (const Node& node : patch.nodes) {
    const auto missing = std::ranges::find_if(node.inputs, is_missing);
    if (missing != node.inputs.end()) return refuse(*missing);
    made.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const auto& [from, to] : patch.forwards) {
    if (is_missing(to)) return refuse(to);
  }
  return std::nullopt;
}

NodeRange ApplyPatch(const Node& root, Patch patch) {
  if (const std::optional<std::string> problem = CheckPatch(root, patch)) {
    Fail(TENON_INTERNAL_ERROR, root.Label(), ": the compiler cannot replace it, since ", *problem);
  }
  std::vector<Value*> orphans;  // The values that may have lost their last use.
  const auto erase = [&](const Node& node) {
    ForEachRead(node, [&](Value* input) { orphans.push_back(input); });
    Erase(node);
  };
  Graph& graph = *root.graph;
  const size_t position = root.position;
  uint64_t needed_by = root.needed_by;
  for (const Node* node : patch.absorbed) {
    needed_by |= node->needed_by;
    erase(*node);
  }
  const auto end = std::next(root.self);
  erase(root);

  for (Node& draft : patch.nodes) {
    Node& node = *Insert(graph, end, std::move(draft));
    node.position = position;
    node.needed_by = needed_by;
    // The parts of a fusion may return, and then need the constants that only they read.
    for (const Node& part : node.parts) {
      ForEachRead(part, [](Value* input) { input->is_pinned |= input->is_constant(); });
    }
  }
  for (const auto& [from, to] : patch.forwards) {
    while (!from->uses.empty()) Redirect(from->uses.front(), to);
    orphans.push_back(to);
  }
  for (auto& [value, contents] : patch.constants) {
    value->MakeConstant(std::move(contents));
    orphans.push_back(value);
  }

  auto begin = end;
  for (size_t i = 0; i < patch.nodes.size(); ++i) {
    if (const Node& node = *std::prev(begin); IsRead(node)) {
      --begin;
    } else {
      erase(node);
    }
  }
  EraseUpstream(std::move(orphans));
  return {begin, end};
}

Node Enclose(const Schema& schema, const std::vector<const Node*>& nodes) {
  Node whole(schema, {}, {});
  whole.name = nodes.front()->name;
  whole.provider = nodes.front()->provider;
  const PointerSet inside(nodes.begin(), nodes.end());
  PointerSet seen;
  for (const Node* node : nodes) {
    for (Value* input : node->inputs) {
      if (input == nullptr || inside.contains(input->producer)) continue;
      if (seen.insert(input).second) whole.inputs.push_back(input);
    }
    for (Value* output : node->outputs) {
      if (output != nullptr && IsReadOutside(output, inside)) whole.outputs.push_back(output);
    }
    if (node->Has(kHasBody)) {
      whole.parts.insert(whole.parts.end(), node->parts.begin(), node->parts.end());
    } else {
      whole.parts.push_back(*node);
      whole.parts.back().parts.clear();
    }
  }
  return whole;
}

}  // namespace tenon::core
