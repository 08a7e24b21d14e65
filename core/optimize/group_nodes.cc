// Offers a provider several of its nodes as the body of one, so that it can take them through the
// cache together, or divide them among its threads together. It declines where that gains nothing.

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/ops/infer.h"
#include "core/ops/rule.h"
#include "core/optimize/rewrites.h"

namespace tenon::core {
namespace {

constexpr size_t kMostGrouped = 16;

bool IsLowered(const Node& node, std::string_view op) {
  return node.domain == kLoweredDomain && node.op == op;
}

// Puts a group of two nodes, of which the first may be a group already, in `place`.
bool Join(std::string_view op, const Node& first, const Node& second, Node& place,
          Acceptance accepts) {
  if (first.provider != second.provider || first.parts.size() >= kMostGrouped) return false;
  std::vector<Node> parts = first.shows_parts ? first.parts : std::vector{first};
  parts.push_back(second);
  Node group = WithRule(Enclose(kLoweredDomain, op, std::move(parts)));
  if (group.rule == nullptr || !accepts(group)) return false;
  place = std::move(group);
  return true;
}

// Joins each node with the one before it, if nobody else reads the value between them.
void Chain(Graph& graph, std::string_view op, bool (*is_link)(const Node&), Acceptance accepts) {
  std::unordered_map<const Value*, const Node*> open;
  for (Node& node : graph.nodes) {
    for (Graph& branch : node.branches) Chain(branch, op, is_link, accepts);
    if (node.provider == nullptr || !is_link(node)) continue;
    for (const Value* input : node.inputs) {
      const auto before = open.find(input);
      if (before != open.end() && input->readers == std::ranges::count(node.inputs, input) &&
          Join(op, *before->second, node, node, accepts)) {
        break;
      }
    }
    open[node.output()] = &node;
  }
}

void MergeSiblings(Graph& graph, Acceptance accepts) {
  std::unordered_map<const Value*, Node*> firsts;
  std::erase_if(graph.nodes, [&](Node& node) {
    for (Graph& branch : node.branches) MergeSiblings(branch, accepts);
    const auto is_fixed = [](const Value* input) {
      return input == nullptr || input->is_constant();
    };
    if (!IsLowered(node, "MatMul") || node.input(3) != nullptr ||
        !std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_fixed)) {
      return false;
    }
    const auto [first, is_new] = firsts.emplace(node.input(0), &node);
    return !is_new && Join("MatMuls", *first->second, node, *first->second, accepts);
  });
}

}  // namespace

void ChainConvolutions(Model& model, Acceptance accepts) {
  Chain(
      model.graph, "ConvChain", [](const Node& node) { return IsLowered(node, "Conv"); }, accepts);
  model.Sweep();
}

void ChainElementwise(Model& model, Acceptance accepts) {
  Chain(
      model.graph, "ElementwiseChain",
      [](const Node& node) {
        return node.domain.empty() && node.rule->trait == Trait::kElementwise;
      },
      accepts);
  model.Sweep();
}

// Such as the projections of queries, keys and values.
void MergeProducts(Model& model, Acceptance accepts) {
  MergeSiblings(model.graph, accepts);
  model.Sweep();
}

}  // namespace tenon::core
