// Giving a step's outputs their shapes in a run.

#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/schema/operation.h"

namespace tenon::core {

// Runs a node's shape rule, unless it would give the same result as the last time. The result
// depends only on the shapes of the inputs, and on the data of the shape inputs, such as Reshape's
// second. So this keeps a copy of both. The outputs keep their shapes in the frame's slots.
class ShapeMemo {
 public:
  explicit ShapeMemo(const BoundNode& node);

  // Shapes the node's outputs, and those of every node in its body. Returns whether the rule ran.
  bool Update(const BoundNode& node) {
    if (is_valid_ && Matches()) return false;
    RunRule(node);
    return true;
  }

 private:
  struct Watched {
    const Tensor* input;
    bool is_data_read;
  };

  bool Matches() const;
  void RunRule(const BoundNode& node);

  std::vector<Watched> watched_;  // The inputs that are not constants.
  std::string last_;              // For each of them: the rank, the dimensions and any data.
  bool may_skip_;
  bool is_valid_ = false;
};

}  // namespace tenon::core
