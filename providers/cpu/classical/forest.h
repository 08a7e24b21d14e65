// Decision trees, read from any of the three operators that describe them.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tenon/provider.hpp"

namespace tenon::cpu {

struct Forest {
  // In the order of TreeEnsemble's numbers.
  enum Test : uint8_t { kAtMost, kBelow, kAtLeast, kAbove, kEqual, kNotEqual, kMember };

  // A leaf leads to itself, so that several samples can descend in step.
  struct Node {
    double threshold = 0;
    int32_t feature = 0;
    int32_t next[2] = {};  // If the test fails, and if it holds.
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
  // For each node.
  std::vector<std::vector<Vote>> votes;
  std::vector<std::vector<double>> members;
  int64_t features = 0;  // How many the nodes read.
};

}  // namespace tenon::cpu
