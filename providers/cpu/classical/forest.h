// Decision trees, read from TreeEnsemble, TreeEnsembleClassifier or TreeEnsembleRegressor.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tenon/provider.hpp"

namespace tenon::cpu {

struct Forest {
  // The values are those of TreeEnsemble's attribute nodes_modes. The constructor restates the
  // three after kAtMost as that one.
  enum Test : uint8_t { kAtMost, kBelow, kAtLeast, kAbove, kEqual, kNotEqual, kMember };

  // Both branches of a leaf lead back to the leaf, so that several samples can descend in lockstep.
  struct Node {
    double threshold = 0;
    int32_t feature = 0;
    int32_t next[2] = {};  // The next node if the test fails (0) and if it holds (1).
    Test test = kAtMost;
    bool holds_for_nan = false;
    bool is_leaf = false;
  };

  struct Vote {
    int64_t target;
    double weight;
  };

  // Refuses cycles, and references to nodes or targets that do not exist.
  Forest(const NodeView& node, int64_t targets);

  std::vector<Node> nodes;
  std::vector<int32_t> roots;
  // These two are indexed by node: the votes of a leaf, and the set that a kMember test searches.
  std::vector<std::vector<Vote>> votes;
  std::vector<std::vector<double>> members;
  int64_t features = 0;  // How many features the input must have.
};

}  // namespace tenon::cpu
