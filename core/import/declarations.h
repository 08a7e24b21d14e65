// The small messages of a graph: attributes, and the declarations of inputs and outputs.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/graph/graph.h"
#include "core/import/proto.h"
#include "core/import/tensor_reader.h"

namespace tenon::core {

// Nothing for the kinds that are no dense tensor: graphs, types, sparse tensors and tensor lists.
std::optional<Tensor> ReadAttribute(const onnx_AttributeProto* proto, TensorReader& tensors);

// kUndefined unless the value is a tensor.
ElementType DeclaredType(const onnx_ValueInfoProto* proto);

// Adds to `unsupported` if values of this type cannot cross the session API.
Port ReadPort(const onnx_ValueInfoProto* proto, std::vector<std::string>& unsupported);

}  // namespace tenon::core
