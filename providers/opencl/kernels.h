// Declares the functions that kernels.def names, and those that connect the table (provider.cc) to
// the compiler of subgraphs (subgraph.cc).

#pragma once

#include <tenon/geometry.hpp>
#include <tenon/kernel_table.hpp>
#include <tenon/provider.hpp>

#include "providers/opencl/device/tiles.h"
#include "providers/opencl/program/launcher.h"
#include "providers/opencl/program/translation.h"

namespace tenon::opencl {

// A translation function says how to compute a node. It is called while the model loads, when sizes
// may be unknown, and declines the node by throwing.
#define KERNEL(domain, op, first, last, types, translation, source) \
  Translation Translate##translation(const NodeView& node, const Tiles& tiles);
#include "providers/opencl/kernels.def"
#undef KERNEL

// Calls the translation function that kernels.def names for this node.
Translation Translate(const NodeView& node, const Tiles& tiles);

// Compiles the programs of a subgraph. Running the result only enqueues their kernels.
Kernel Compile(PrepareContext& context);

}  // namespace tenon::opencl
