#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/graph/graph.h"

namespace tenon::core {

// A node tied to one tensor for each of its values: what rules and providers are shown. While
// loading those are the values' own descriptions; in a run they are the slots of a frame.
class BoundNode {
 public:
  using Binding = absl::FunctionRef<Tensor*(Value*)>;

  explicit BoundNode(const Node& node);
  BoundNode(const Node& node, Binding bind);
  BoundNode(BoundNode&&) = default;

  const Node& node() const { return node_; }
  const TenonNode* abi() const { return &abi_; }

  // Null where the node leaves an operand out.
  std::span<Tensor* const> inputs() const { return std::span(tensors_).first(abi_.inputs.count); }
  std::span<Tensor* const> outputs() const { return std::span(tensors_).last(abi_.outputs.count); }
  // The nodes of a claimed subgraph.
  std::span<const BoundNode> body() const { return body_; }

 private:
  const Node& node_;
  std::vector<Tensor*> tensors_;
  std::vector<const TenonTensor*> descriptions_;
  std::vector<BoundNode> body_;
  std::vector<const TenonNode*> body_descriptions_;
  TenonNode abi_;
};

}  // namespace tenon::core
