// Elementwise functions. They become post-ops where possible, and otherwise separate primitives.

#pragma once

#include <functional>

#include "providers/dnnl/plan/builder.h"

namespace tenon::onednn {

// Applies a function to `x`. If the function has an operand, that operand and `x` broadcast
// together.
Result Apply(Builder& builder, Result x, Function function);

// Makes the operation for a primitive of two tensors that broadcast together. `role` is oneDNN's
// name for the second. If oneDNN has no fast kernel for their pattern of broadcasting, both tensors
// are first expanded to the full shape.
Operation Broadcasting(Builder& builder, const Tensor& a, const Tensor& b, int role, DataType type,
                       const std::function<Descriptor(Request&)>& describe);

// Makes the operation for one of oneDNN's binary algorithms, with a result of this type.
Operation Binary(Builder& builder, algorithm kind, const Tensor& a, const Tensor& b, DataType type);

}  // namespace tenon::onednn
