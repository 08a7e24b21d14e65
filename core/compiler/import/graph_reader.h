#pragma once

#include "core/compiler/import/opsets.h"
#include "core/compiler/import/proto.h"
#include "core/compiler/import/tensor_reader.h"
#include "core/compiler/ir/graph.h"

namespace tenon::core {

// Fills in the model's graph, inputs and outputs, resolving names through branches and functions.
// `node_count` is that of the file, before any function is inlined.
void ReadMainGraph(const onnx_ModelProto* proto, size_t node_count, const Opsets& opsets,
                   TensorReader& tensors, Model& model);

}  // namespace tenon::core
