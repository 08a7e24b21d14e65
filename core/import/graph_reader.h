#pragma once

#include "core/graph/graph.h"
#include "core/import/proto.h"
#include "core/import/tensor_reader.h"

namespace tenon::core {

// Fills in the model's graph, inputs and outputs, resolving names through branches and functions.
void ReadMainGraph(const onnx_ModelProto* proto, TensorReader& tensors, Model& model);

}  // namespace tenon::core
