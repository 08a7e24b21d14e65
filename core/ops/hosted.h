// What the operators of hosted.def work with. The executor runs them itself, in the host's memory.

#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "core/ops/infer.h"
#include "core/ops/rule.h"

namespace tenon::core {

// A node while loading, after its signature was applied.
class HostedLoad {
 public:
  HostedLoad(Model& model, Node& node, const BodyPass* pass)
      : model(model), node(node), pass(pass) {}

  Graph& body() const {
    Require(node.branches.size() == 1, "expected one graph, as the attribute \"body\"");
    return node.branches[0];
  }

  Model& model;
  Node& node;
  const BodyPass* pass;
};

class HostedRun : public NodeView {
 public:
  using BodyRunner =
      absl::FunctionRef<std::vector<Tensor>(size_t body, std::vector<Tensor> inputs)>;

  HostedRun(const BoundNode& bound, BodyRunner run_body)
      : NodeView(bound.abi()), run_body(run_body), bound_(bound) {}

  const Node& node() const { return bound_.node(); }

  // An input that is present, without another reference to its data.
  const Tensor& Peek(size_t index) const { return *bound_.inputs()[index]; }
  // An input that is present, as a value of its own that shares the data.
  Tensor Take(size_t index) const {
    Tensor value(input(index).type());
    value.Share(Peek(index));
    return value;
  }
  // Does nothing if the node leaves that output out.
  void Give(size_t index, const Tensor& value) const {
    if (output(index)) bound_.outputs()[index]->Share(value);
  }

  BodyRunner run_body;

 private:
  const BoundNode& bound_;
};

// For a value that a loop or a sequence collects. Thousands of small blocks that stay in a run's
// pool would leave as many gaps between them, which makes each later allocation slow.
inline Tensor ForKeeping(Tensor value) {
  constexpr size_t kSmall = size_t{16} << 10;
  if (value.is_flat() && value.memory() == Memory::kPool && value.bytes() < kSmall) {
    value.CopyToHeap();
  }
  return value;
}

template <class T>
T OneValue(std::string_view what, TensorView tensor) {
  Require(tensor.count() == 1, what, " has shape ", tensor.shape(), ", not one element");
  return tensor.As<const T>()[0];
}

// NOLINTBEGIN(readability-redundant-declaration)
#define HOSTED(domain, op, first, last, signature, load, function, source) \
  void Infer##load(const HostedLoad&);                                     \
  void Run##function(const HostedRun&);
#include "core/ops/hosted.def"
#undef HOSTED
// NOLINTEND(readability-redundant-declaration)

}  // namespace tenon::core
