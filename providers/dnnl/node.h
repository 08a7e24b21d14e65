#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <tenon/node.hpp>

#include "providers/dnnl/plan/builder.h"

namespace tenon::onednn {

// Tensors, each under the index of the input that it was made from.
using TensorsByInput = std::map<size_t, Tensor>;

// A node as its translation function sees it. The same function serves two callers. In a run, the
// inputs are the results of earlier nodes, and all shapes are known. On trial, while the model
// loads, the inputs are placeholders, and unknown sizes are guessed.
class Node : public NodeView {
 public:
  Node(const NodeView& view, Builder& builder, TensorsByInput& cache)
      : NodeView(view), builder_(builder), cache_(cache) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node() = default;

  Builder& builder() const { return builder_; }

  // Take returns an input, possibly as a pending operation to which the caller can add post-ops.
  // Input returns it as a finished tensor. Each input may be fetched only once. On trial, unknown
  // sizes come from `hint`, which is aligned with the input at the last axis.
  Result Take(size_t index, Shape hint = {}) { return Fetch(input(index), hint); }
  Tensor Input(size_t index, Shape hint = {}) { return builder_.Finish(Take(index, hint)); }

  // Returns the tensor that `make()` derives from a constant input. The tensor is made once and
  // shared by all plans, so it must not depend on the shapes of a run.
  template <class Make>
  Tensor Cached(size_t index, const Make& make) {
    if (!cache_.contains(index)) cache_.emplace(index, make());
    return cache_.at(index);
  }

  // Returns input 1 as `arrange(tensor)` views it for the primitive. Constant weights are cached,
  // and may already be packed, so the caller must accept any layout.
  template <class Arrange>
  Tensor Weights(Shape hint, const Arrange& arrange) {
    const auto make = [&] { return arrange(Input(1, hint)); };
    return input(1).is_constant() ? Cached(1, make) : make();
  }

  // The value of an input, if that input is a float32 constant with one element.
  std::optional<float> Scalar(size_t index) const {
    const TensorView operand = input(index);
    if (!operand.is_constant() || operand.type() != kFloat32 || operand.count() != 1) {
      return std::nullopt;
    }
    return operand.As<const float>()[0];
  }

 private:
  virtual Result Fetch(TensorView operand, Shape hint) = 0;

  Builder& builder_;
  TensorsByInput& cache_;
};

}  // namespace tenon::onednn
