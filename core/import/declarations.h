// The small messages of a graph: attributes, and the declarations of inputs and outputs.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/graph/graph.h"
#include "core/import/proto.h"
#include "core/import/tensor_reader.h"

namespace tenon::core {

// A type becomes two numbers: its kind and its element type. Nothing for graphs, and for lists of
// anything but numbers and strings.
std::optional<Tensor> ReadAttribute(const onnx_AttributeProto* proto, TensorReader& tensors);

// Of the elements, also inside a container.
ElementType DeclaredType(const onnx_ValueInfoProto* proto);

// Adds to `unsupported` if values of this type cannot cross the session API.
Port ReadPort(const onnx_ValueInfoProto* proto, std::vector<std::string>& unsupported);

}  // namespace tenon::core
