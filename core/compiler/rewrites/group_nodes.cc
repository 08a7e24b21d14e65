// Offers a provider several of its nodes as the body of one node, so that it can take them through
// the cache together, or divide them among its threads together. Whether that gains anything
// depends on caches, which only the provider knows. So a group grows one node at a time, the
// provider is asked after each, and the largest group that it accepted stays.

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>
#include <vector>

#include "core/compiler/rewrites/match.h"

namespace tenon::core {
namespace {

constexpr size_t kMostGrouped = 16;

// A draft of a lowered operator with these nodes as its body. Nothing if they cannot be grouped. A
// provider that compiles subgraphs sees all its nodes together anyway.
std::optional<Node> GroupAs(const char* op, const std::vector<const Node*>& nodes) {
  const Schema* schema = FindSchema({.domain = kLoweredDomain, .op = op, .opset = 1});
  const Provider* provider = nodes.front()->provider;
  if (schema == nullptr || provider == nullptr || provider != nodes.back()->provider ||
      provider->compiles_subgraphs()) {
    return std::nullopt;
  }
  Node group = Enclose(*schema, nodes);
  if (group.parts.size() > kMostGrouped) return std::nullopt;
  return group;
}

// Appends the root to the node or the chain before it, if nothing else reads the value in between.
Proposal ExtendChain(const Match& match, const char* op) {
  const Node& previous = match.node("previous");
  const auto is_root = [&](const Use& use) { return use.node == &match.root(); };
  if (!std::ranges::all_of(match["previous"]->uses, is_root)) return std::nullopt;
  std::optional<Node> chain = GroupAs(op, {&previous, &match.root()});
  if (!chain) return std::nullopt;
  return Patch::Of(*std::move(chain), {&previous});
}

// The same for a chain of standard operators. Nothing may follow a reduction.
Proposal ExtendStandardChain(const Match& match, const char* op) {
  const Node& previous = match.node("previous");
  const bool can_go_on =
      previous.Has(kHasBody) ? !previous.parts.back().Has(kReduction) : previous.domain.empty();
  if (!match.root().domain.empty() || !can_go_on) return std::nullopt;
  return ExtendChain(match, op);
}

// Whether a node is a lowered matrix product without a residual.
bool IsProjection(const Node& node) {
  return node.Has(kEpilogue) && !node.Has(kWindow) && node.input(3) == nullptr;
}

}  // namespace

Proposal ChainConvolutions(const Match& match) { return ExtendChain(match, "ConvChain"); }

// The provider decides whether a Mul scales each channel.
Proposal ScaleChannelsInConv(const Match& match) {
  std::vector<const Node*> absorbed = match.inner_nodes();
  std::ranges::sort(absorbed, {}, &Node::position);
  const auto is_private = [&](const Node* node) {
    return node->provider == match.root().provider && node->has_one_output() &&
           node->output()->uses.size() == 1;
  };
  const bool is_unary = match["normal"] == nullptr || match["normal"] == match["x"] ||
                        match.node("x").inputs.size() == 1;
  if (!is_unary || !std::ranges::all_of(absorbed, is_private)) return std::nullopt;
  std::vector<const Node*> members = absorbed;
  members.push_back(&match.root());
  std::optional<Node> block = GroupAs("ConvBlock", members);
  if (!block) return std::nullopt;
  return Patch::Of(*std::move(block), std::move(absorbed));
}

Proposal ExtendConvBlock(const Match& match) {
  if (!match.node("previous").parts.back().Has(kWindow)) return std::nullopt;
  return ExtendChain(match, "ConvBlock");
}

// The block runs in the convolution's place, since other nodes may read its result before the pool.
Proposal PoolInConv(const Match& match) {
  const Node& conv = match.root();
  if (conv.Has(kHasBody) && !conv.parts.back().Has(kWindow)) return std::nullopt;
  for (const Use& use : conv.output()->uses) {
    if (use.node == nullptr || use.graph != conv.graph || use.node->domain != kLoweredDomain ||
        use.node->op != "GlobalAveragePool") {
      continue;
    }
    std::optional<Node> block = GroupAs("ConvBlock", {&conv, use.node});
    if (block) return Patch::Of(*std::move(block), {use.node});
  }
  return std::nullopt;
}

Proposal ChainElementwise(const Match& match) {
  return ExtendStandardChain(match, "ElementwiseChain");
}
Proposal ChainQuantization(const Match& match) {
  return ExtendStandardChain(match, "ExtendedChain");
}
Proposal ChainAfterDequantization(const Match& match) { return ChainQuantization(match); }
Proposal ChainReduction(const Match& match) { return ChainQuantization(match); }

// Merges the products that read the same input, such as the projections of queries, keys and
// values.
Proposal MergeProducts(const Match& match) {
  // The limit keeps a value with thousands of readers from taking quadratic time.
  constexpr int kMostUsesSearched = 256;
  const Node& first = match.root();
  if (!IsProjection(first)) return std::nullopt;
  std::vector<const Node*> siblings;
  for (const Use& use : match["x"]->uses | std::views::take(kMostUsesSearched)) {
    // If no output of the model needs both products, a run may want to skip one of them.
    if (use.node != nullptr && use.graph == first.graph && use.index == 0 &&
        use.node->position > first.position && (use.node->needed_by & first.needed_by) != 0 &&
        IsProjection(*use.node)) {
      siblings.push_back(use.node);
    }
  }
  std::ranges::sort(siblings, {}, &Node::position);

  Proposal patch;
  std::vector<const Node*> members = {&first};
  for (const Node* sibling : siblings) {
    members.push_back(sibling);
    std::optional<Node> group = GroupAs("MatMuls", members);
    Proposal larger;
    if (group && !first.provider->Decline(group->Bind())) {
      larger = Patch::Of(*std::move(group), {std::next(members.begin()), members.end()});
    }
    // The group runs in the first product's place, where a later one's bias may not exist yet.
    if (larger && !CheckPatch(first, *larger)) {
      patch = std::move(larger);
    } else {
      members.pop_back();
    }
  }
  return patch;
}

}  // namespace tenon::core
