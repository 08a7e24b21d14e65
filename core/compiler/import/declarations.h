// The small messages of a graph: attributes, and the declarations of inputs and outputs.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/compiler/import/proto.h"
#include "core/compiler/import/tensor_reader.h"
#include "core/compiler/ir/graph.h"

namespace tenon::core {

// Reads an attribute's value. An attribute that holds a type becomes two integers: the kind and the
// element type. Returns nothing for a graph, and for a list of anything but numbers or strings.
std::optional<Tensor> ReadAttribute(const onnx_AttributeProto* proto, TensorReader& tensors);

// The declared element type of a tensor, or of the tensors inside a container.
ElementType DeclaredType(const onnx_ValueInfoProto* proto);

// Adds to `unsupported` if values of this type cannot cross the session API.
Port ReadPort(const onnx_ValueInfoProto* proto, std::vector<std::string>& unsupported);

}  // namespace tenon::core
