// A patch describes one change to a graph. Every pass and every rewrite replaces nodes through a
// patch, so this is the one place that checks that the graph stays whole.

#pragma once

#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/compiler/ir/graph.h"

namespace tenon::core {

// A patch removes one node, its root, and possibly others. For s = Sigmoid(x), y = Mul(x, s), the
// patch at the Mul absorbs the Sigmoid, and has the one new node y = Swish(x).
struct Patch {
  // A patch with one new node.
  static Patch Of(Node node, std::vector<const Node*> absorbed = {});
  // A patch without new nodes, after which the readers of `from` read `to`.
  static Patch Forwarding(Value* from, Value* to);

  std::list<Node> nodes{};              // The drafts that take the root's place, in running order.
  std::vector<const Node*> absorbed{};  // The nodes that are removed besides the root.
  // Each pair is an output of a removed node, and the value that its readers get instead.
  std::vector<std::pair<Value*, Value*>> forwards{};
  // Each pair is an output of a removed node, and the data with which it becomes a constant.
  std::vector<std::pair<Value*, Tensor>> constants{};
};

// Returns why a patch cannot be applied at `root`, or nothing if it can. A patch must
//  - remove nodes of the root's own graph only, so that no work moves into or out of a branch;
//  - make, forward or fold each removed value that the rest of the model still reads;
//  - read only values that exist at the root's place.
std::optional<std::string> CheckPatch(const Node& root, const Patch& patch);

// A range of nodes in one graph.
struct NodeRange {
  NodeIterator begin;
  NodeIterator end;
};

// Applies a patch, and returns where its nodes now are. A patch that CheckPatch refuses is an
// internal error. Nodes that only the removed ones read are removed too, and a constant that loses
// its last use gives up its data.
NodeRange ApplyPatch(const Node& root, Patch patch);

// A draft of an operator that has copies of these linked nodes as its body. It reads what they read
// from outside, and makes what others read from them. `nodes` must be in running order, and a node
// that has a body already contributes the nodes of that body.
Node Enclose(const Schema& schema, const std::vector<const Node*>& nodes);

}  // namespace tenon::core
