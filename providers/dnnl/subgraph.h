#pragma once

#include <tenon/provider.hpp>

namespace tenon::onednn {

// Compiles a subgraph, which packs its weights. The kernel builds a plan for each new set of input
// shapes.
Kernel Compile(PrepareContext& context);

}  // namespace tenon::onednn
