#pragma once

#include "core/graph/graph.h"
#include "core/import/opsets.h"
#include "core/import/proto.h"
#include "core/import/tensor_reader.h"

namespace tenon::core {

// Fills in the model's graph, inputs and outputs, resolving names through branches and functions.
// `node_count` is that of the file, before any function is inlined.
void ReadMainGraph(const onnx_ModelProto* proto, size_t node_count, const Opsets& opsets,
                   TensorReader& tensors, Model& model);

}  // namespace tenon::core
