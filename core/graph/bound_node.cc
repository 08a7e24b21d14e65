#include "core/graph/bound_node.h"

namespace tenon::core {

BoundNode::BoundNode(const Node& node)
    : BoundNode(node, [](Value* value) { return &value->tensor; }) {}

BoundNode::BoundNode(const Node& node, Binding bind) : node_(node) {
  for (const std::vector<Value*>* operands : {&node.inputs, &node.outputs}) {
    for (Value* value : *operands) {
      tensors_.push_back(value != nullptr ? bind(value) : nullptr);
      descriptions_.push_back(value != nullptr ? tensors_.back()->abi() : nullptr);
    }
  }
  if (node.shows_parts) {
    for (const Node& part : node.parts) body_.emplace_back(part, bind);
    for (const BoundNode& part : body_) body_descriptions_.push_back(part.abi());
  }
  abi_ = {.size = sizeof(TenonNode),
          .opset = node.opset,
          .name = node.name.c_str(),
          .domain = node.domain.c_str(),
          .op = node.op.c_str(),
          .attributes = node.attribute_list.abi(),
          .inputs = {descriptions_.data(), node.inputs.size()},
          .outputs = {descriptions_.data() + node.inputs.size(), node.outputs.size()},
          .body = body_descriptions_.data(),
          .body_count = body_descriptions_.size()};
}

}  // namespace tenon::core
