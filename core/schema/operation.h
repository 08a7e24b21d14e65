// What the compiler's nodes and the plan's steps have in common, and how both are shown to shape
// rules and providers.

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/attribute_list.h"
#include "core/base/errors.h"
#include "core/schema/schema.h"
#include "core/schema/signature.h"

namespace tenon::core {

// One use of an operator, without its operands.
struct Operation {
  // Such as "Conv" or "com.microsoft.QGemm".
  std::string QualifiedOp() const { return domain.empty() ? op : Text(domain, ".", op); }

  // Names the node in an error, as in `node "conv1" (Conv, opset 17)`. A node without a name is
  // described by `first_output`, which may be null.
  std::string Label(const Tensor* first_output) const;

  // The defaults of the attributes, given the operator's record. `schema` may be null.
  TenonTensors Defaults(const Schema* schema) const;

  std::string name{};
  std::string domain{};
  std::string op{};
  int opset = 0;
  AttributeList attribute_list{};
  // If this is not empty, it replaces the record's defaults. A product that took in an activation
  // has the defaults of both.
  AttributeList own_defaults{};
  std::string origin{};  // The label of the composite operator that this is a part of, if any.
};

// An operation with a tensor for each operand. In the compiler these tensors describe the values,
// and in a run they are the slots of a frame. The operation and the tensors must outlive this.
class BoundNode {
 public:
  // `operands` are the inputs and then the outputs, with null for each that is left out.
  BoundNode(const Operation& operation, const Schema* schema, std::vector<Tensor*> operands,
            size_t input_count, std::vector<BoundNode> body = {});
  BoundNode(BoundNode&&) = default;
  ~BoundNode();

  const Operation& operation() const { return operation_; }
  // Null if the operator is unknown.
  const Schema* schema() const { return schema_; }
  const TenonNode* abi() const { return &abi_; }
  NodeView view() const { return NodeView(&abi_); }

  std::span<Tensor* const> inputs() const { return std::span(operands_).first(abi_.inputs.count); }
  std::span<Tensor* const> outputs() const { return std::span(operands_).last(abi_.outputs.count); }
  // The nodes of a subgraph or of another group that one provider runs together.
  std::span<const BoundNode> body() const { return body_; }

  std::string Label() const;

  // The element type of the operand that has this role in `signature`, or kUndefined.
  ElementType TypeInRole(std::string_view signature, Role role) const;
  // The element type by which a kernel is chosen.
  ElementType DataType() const;

 private:
  const Operation& operation_;
  const Schema* schema_;
  std::vector<Tensor*> operands_;
  std::vector<const TenonTensor*> descriptions_;
  std::vector<BoundNode> body_;
  std::vector<const TenonNode*> body_descriptions_;
  TenonNode abi_;
};

// Runs `body`, and puts the node's label before the message of any Error that it throws.
template <class Labelled, class Body>
auto AtNode(const Labelled& node, const Body& body) {
  return Within([&] { return node.Label(); }, body);
}

}  // namespace tenon::core
