#include "providers/cpu/classical/forest.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "providers/cpu/common/number_formats.h"
#include "providers/cpu/text/vocabulary.h"

namespace tenon::cpu {
namespace {

// An attribute with one number for each node or vote. It may be a list, or a tensor whose name ends
// in _as_tensor.
class Column {
 public:
  Column(const Attributes& attributes, std::string_view name, int64_t count,
         bool is_optional = false)
      : list_(FirstList(attributes, {name, Text(name, "_as_tensor")})) {
    Require(list_ ? list_.count() == count : is_optional || count == 0, "expected ", count, " of ",
            name);
  }

  double operator[](int64_t index) const { return list_ ? LoadNumber(list_, index) : 0; }
  int32_t Below(int64_t index, int64_t limit) const {
    const double number = (*this)[index];
    Require(number >= 0 && number < static_cast<double>(limit), "element ", index, " of ",
            list_.name(), " is out of range");
    return static_cast<int32_t>(number);
  }

 private:
  TensorView list_;
};

void MakeLeaf(Forest& forest, int32_t index) {
  forest.nodes[index] = {.next = {index, index}, .is_leaf = true};
}

// Reads the attributes that all three operators share.
void ReadTests(const Attributes& attributes, std::string_view thresholds_name, int64_t count,
               Forest& forest) {
  const Column features(attributes, "nodes_featureids", count);
  const Column thresholds(attributes, thresholds_name, count);
  const Column holds_for_nan(attributes, "nodes_missing_value_tracks_true", count,
                             /*is_optional=*/true);
  for (int64_t i = 0; i < count; ++i) {
    if (forest.nodes[i].is_leaf) continue;
    forest.nodes[i].feature = features.Below(i, INT32_MAX);
    forest.nodes[i].threshold = thresholds[i];
    forest.nodes[i].holds_for_nan = holds_for_nan[i] != 0;
  }
}

// Reads TreeEnsembleClassifier or TreeEnsembleRegressor. These identify a node by its tree and an
// id within that tree. The first node of a tree is its root.
void ReadNamedNodes(const Attributes& attributes, std::string_view prefix, int64_t targets,
                    Forest& forest) {
  constexpr std::string_view kModes[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                         "BRANCH_EQ",  "BRANCH_NEQ", "LEAF"};
  const std::span<const TenonString> modes = attributes.Strings("nodes_modes");
  const auto count = static_cast<int32_t>(modes.size());
  const Column trees(attributes, "nodes_treeids", count);
  const Column ids(attributes, "nodes_nodeids", count);
  const Column next[] = {{attributes, "nodes_falsenodeids", count},
                         {attributes, "nodes_truenodeids", count}};
  std::map<double, std::map<double, int32_t>> places;
  for (int32_t i = 0; i < count; ++i) {
    if (places[trees[i]].empty()) forest.roots.push_back(i);
    places[trees[i]][ids[i]] = i;
  }
  const auto find = [&](double tree, double id) {
    Require(places[tree].contains(id), "a tree has no node ", static_cast<int64_t>(id));
    return places[tree][id];
  };
  forest.nodes.resize(count);
  for (int32_t i = 0; i < count; ++i) {
    const auto* mode = std::ranges::find(kModes, View(modes[i]));
    Require(mode != std::end(kModes), "unknown mode \"", View(modes[i]), "\"");
    if (*mode == "LEAF") {
      MakeLeaf(forest, i);
      continue;
    }
    forest.nodes[i].test = static_cast<Forest::Test>(mode - kModes);
    for (const int side : {0, 1}) forest.nodes[i].next[side] = find(trees[i], next[side][i]);
  }
  ReadTests(attributes, "nodes_values", count, forest);

  const int64_t votes = std::ssize(attributes.Ints(Text(prefix, "_ids")));
  const Column vote_targets(attributes, Text(prefix, "_ids"), votes);
  const Column vote_trees(attributes, Text(prefix, "_treeids"), votes);
  const Column vote_nodes(attributes, Text(prefix, "_nodeids"), votes);
  const Column weights(attributes, Text(prefix, "_weights"), votes);
  forest.votes.resize(count);
  for (int64_t i = 0; i < votes; ++i) {
    forest.votes[find(vote_trees[i], vote_nodes[i])].push_back(
        {vote_targets.Below(i, targets), weights[i]});
  }
}

// Reads TreeEnsemble, which has separate lists of inner nodes and of leaves. Each leaf has one
// vote.
void ReadNumberedNodes(const Attributes& attributes, int64_t targets, Forest& forest) {
  const auto count = static_cast<int32_t>(attributes.Ints("nodes_featureids").size());
  const auto leaves = static_cast<int32_t>(attributes.Ints("leaf_targetids").size());
  const Column modes(attributes, "nodes_modes", count);
  const Column next[] = {{attributes, "nodes_falsenodeids", count},
                         {attributes, "nodes_truenodeids", count}};
  const Column ends[] = {{attributes, "nodes_falseleafs", count},
                         {attributes, "nodes_trueleafs", count}};
  const TensorView sets = attributes.Find("membership_values");  // Each set ends with a NaN.
  int64_t member = 0;
  forest.nodes.resize(count + leaves);
  forest.members.resize(count);
  for (int32_t i = 0; i < count; ++i) {
    Forest::Node& node = forest.nodes[i];
    node.test = static_cast<Forest::Test>(modes.Below(i, Forest::kMember + 1));
    for (const int side : {0, 1}) {
      node.next[side] =
          ends[side][i] != 0 ? count + next[side].Below(i, leaves) : next[side].Below(i, count);
    }
    while (node.test == Forest::kMember && sets && member < sets.count()) {
      const double value = LoadNumber(sets, member++);
      if (std::isnan(value)) break;
      forest.members[i].push_back(value);
    }
  }
  ReadTests(attributes, "nodes_splits", count, forest);

  const Column leaf_targets(attributes, "leaf_targetids", leaves);
  const Column weights(attributes, "leaf_weights", leaves);
  forest.votes.resize(count);
  for (int32_t i = 0; i < leaves; ++i) {
    MakeLeaf(forest, count + i);
    forest.votes.push_back({{leaf_targets.Below(i, targets), weights[i]}});
  }
  const int64_t trees = std::ssize(attributes.Ints("tree_roots"));
  const Column roots(attributes, "tree_roots", trees);
  for (int64_t i = 0; i < trees; ++i) forest.roots.push_back(roots.Below(i, count));
}

// Repeatedly removes the nodes that have no parent left. Any nodes that remain imply a cycle.
bool HasCycle(const std::vector<Forest::Node>& nodes) {
  std::vector<int> parents(nodes.size());
  for (const Forest::Node& node : nodes) {
    for (const int32_t next : node.next) parents[next] += node.is_leaf ? 0 : 1;
  }
  std::vector<size_t> removed;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (parents[i] == 0) removed.push_back(i);
  }
  for (size_t i = 0; i < removed.size(); ++i) {
    for (const int32_t next : nodes[removed[i]].next) {
      if (--parents[next] == 0) removed.push_back(next);
    }
  }
  return removed.size() < nodes.size();
}

// Turns <, >= and > into <=. A threshold of NaN fails each of them.
void RestateAsAtMost(Forest::Node& node) {
  if (node.test > Forest::kAbove) return;
  const bool is_negated = node.test == Forest::kAtLeast || node.test == Forest::kAbove;
  if (is_negated && !std::isnan(node.threshold)) {
    std::swap(node.next[0], node.next[1]);
    node.holds_for_nan = !node.holds_for_nan;
  }
  if (node.test == Forest::kBelow || node.test == Forest::kAtLeast) {
    node.threshold = node.threshold == -INFINITY ? NAN : std::nextafter(node.threshold, -INFINITY);
  }
  node.test = Forest::kAtMost;
}

}  // namespace

Forest::Forest(const NodeView& node, int64_t targets) {
  if (node.op() == "TreeEnsemble") {
    ReadNumberedNodes(node.attributes(), targets, *this);
  } else {
    ReadNamedNodes(node.attributes(), node.op() == "TreeEnsembleClassifier" ? "class" : "target",
                   targets, *this);
  }
  Require(!HasCycle(nodes), "a tree has a cycle");
  for (Node& each : nodes) {
    features = std::max<int64_t>(features, each.feature + 1);
    RestateAsAtMost(each);
  }
}

}  // namespace tenon::cpu
