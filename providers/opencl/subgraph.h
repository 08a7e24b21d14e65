#pragma once

#include <tenon/provider.hpp>

namespace tenon::opencl {

// Compiles the programs of a subgraph. Running the result only enqueues their kernels.
Kernel Compile(PrepareContext& context);

}  // namespace tenon::opencl
