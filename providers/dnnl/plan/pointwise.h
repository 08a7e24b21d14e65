// Functions of each element: as post-ops where they can be, and otherwise as primitives.

#pragma once

#include <functional>

#include "providers/dnnl/plan/builder.h"

namespace tenon::onednn {

// An operand broadcasts with `x`.
Result Apply(Builder& builder, Result x, Function function);

// The primitive for two tensors that broadcast together, with the second in this role. Where oneDNN
// has no fast kernel for the way that they do, they are expanded first.
Operation Broadcasting(Builder& builder, const Tensor& a, const Tensor& b, int role, DataType type,
                       const std::function<Descriptor(Request&)>& describe);

Operation Binary(Builder& builder, algorithm kind, const Tensor& a, const Tensor& b, DataType type);

}  // namespace tenon::onednn
