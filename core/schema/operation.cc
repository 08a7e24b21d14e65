#include "core/schema/operation.h"

#include <optional>
#include <utility>

namespace tenon::core {

std::string Operation::Label(const Tensor* first_output) const {
  if (!origin.empty()) return Text(origin, ", in its ", op);
  const std::string kind = Text("(", QualifiedOp(), ", opset ", opset, ")");
  if (!name.empty() || first_output == nullptr) return Text("node \"", name, "\" ", kind);
  return Text("the node that makes \"", first_output->view().name(), "\" ", kind);
}

TenonTensors Operation::Defaults(const Schema* schema) const {
  const TenonTensors own = own_defaults.abi();
  return own.count != 0 || schema == nullptr ? own : schema->DefaultsAt(opset);
}

BoundNode::BoundNode(const Operation& operation, const Schema* schema,
                     std::vector<Tensor*> operands, size_t input_count, std::vector<BoundNode> body)
    : operation_(operation),
      schema_(schema),
      operands_(std::move(operands)),
      body_(std::move(body)) {
  descriptions_.reserve(operands_.size());
  for (const Tensor* operand : operands_) {
    descriptions_.push_back(operand != nullptr ? operand->abi() : nullptr);
  }
  for (const BoundNode& part : body_) body_descriptions_.push_back(part.abi());
  abi_ = {.size = sizeof(TenonNode),
          .opset = operation.opset,
          .name = operation.name.c_str(),
          .domain = operation.domain.c_str(),
          .op = operation.op.c_str(),
          .attributes = operation.attribute_list.abi(),
          .inputs = {descriptions_.data(), input_count},
          .outputs = {descriptions_.data() + input_count, operands_.size() - input_count},
          .body = body_descriptions_.data(),
          .body_count = body_descriptions_.size(),
          .defaults = operation.Defaults(schema)};
}

BoundNode::~BoundNode() = default;

std::string BoundNode::Label() const {
  return operation_.Label(outputs().empty() ? nullptr : outputs()[0]);
}

ElementType BoundNode::TypeInRole(std::string_view signature, Role role) const {
  const std::optional<Operand> place = FirstOperand(signature, role);
  if (!place) return kUndefined;
  const TensorView operand =
      place->is_output ? view().output(place->index) : view().input(place->index);
  return operand ? operand.type() : kUndefined;
}

ElementType BoundNode::DataType() const {
  if (schema_ != nullptr && !schema_->is_custom()) {
    return TypeInRole(schema_->signature, Role::kData);
  }
  const TensorView first = view().input(0) ? view().input(0) : view().output(0);
  return first ? first.type() : kUndefined;
}

}  // namespace tenon::core
