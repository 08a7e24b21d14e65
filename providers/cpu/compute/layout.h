// Lets code that wants channels last serve a node in either layout.

#pragma once

#include "absl/functional/function_ref.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// Calls `compute` on the node's first input and on `output`, which has this shape. If the node has
// its channels first, both go through scratch.
void InChannelsLast(const KernelContext& context, Shape output_shape, float* output,
                    absl::FunctionRef<void(const float* input, float* output)> compute);

}  // namespace tenon::cpu
