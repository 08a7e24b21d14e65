#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <tenon/node.hpp>

#include "providers/dnnl/plan/builder.h"

namespace tenon::onednn {

// What a node keeps from one plan to the next, by the number of the input that it was made from.
using Kept = std::map<size_t, Tensor>;

// A node as its translation sees it: in a run, or on trial with guesses for the free sizes.
class Node : public NodeView {
 public:
  Node(const NodeView& view, Builder& builder, Kept& kept)
      : NodeView(view), builder_(builder), kept_(kept) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node() = default;

  Builder& builder() const { return builder_; }

  // At most once for each input. A trial takes free sizes from `like`, aligned at the last axis.
  Result Take(size_t index, Shape like = {}) { return Fetch(input(index), like); }
  Tensor Input(size_t index, Shape like = {}) { return builder_.Finish(Take(index, like)); }

  // For a constant that is the same for every shape.
  template <class Make>
  Tensor Once(size_t index, const Make& make) {
    if (!kept_.contains(index)) kept_.emplace(index, make());
    return kept_.at(index);
  }

  // Input 1 as `arrange` views it for the primitive. A constant may be in any layout.
  template <class Arrange>
  Tensor Weights(Shape like, const Arrange& arrange) {
    const auto make = [&] { return arrange(Input(1, like)); };
    return input(1).is_constant() ? Once(1, make) : make();
  }

  // The value of an input that is one float32 constant.
  std::optional<float> Scalar(size_t index) const {
    const TensorView operand = input(index);
    if (!operand.is_constant() || operand.type() != kFloat32 || operand.count() != 1) {
      return std::nullopt;
    }
    return operand.As<const float>()[0];
  }

 private:
  virtual Result Fetch(TensorView operand, Shape like) = 0;

  Builder& builder_;
  Kept& kept_;
};

}  // namespace tenon::onednn
