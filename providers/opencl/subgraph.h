#pragma once

#include <tenon/provider.hpp>

namespace tenon::opencl {

// Compiles a subgraph's kernels. Running it only puts them in the queue.
Kernel Compile(PrepareContext& context);

}  // namespace tenon::opencl
