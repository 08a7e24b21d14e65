#pragma once

#include <tenon/provider.hpp>

namespace tenon::onednn {

// Packs a subgraph's weights. The kernel makes a plan for each new set of shapes.
Kernel Compile(PrepareContext& context);

}  // namespace tenon::onednn
