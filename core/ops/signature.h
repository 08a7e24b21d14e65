// Applying an operator's signature to a node.

#pragma once

#include <string_view>

#include "core/graph/graph.h"
#include "core/ops/parameters.h"

namespace tenon::core {

// Checks the number and types of a node's operands, and gives its outputs their types. An input
// whose type is not known, which happens only after an unknown operator, passes.
void ApplySignature(const Node& node, std::string_view signature);

// kUndefined if the node has no such operand.
ElementType TypeInRole(const Node& node, std::string_view signature, Role role);

// The type that a kernel is chosen by. Without a signature, that of the first input or output.
ElementType DataType(const Node& node);

}  // namespace tenon::core
