// Declares the functions that kernels.def names, and those that connect the table (provider.cc) to
// the trials of single nodes (trial.cc) and to the compiler of subgraphs (subgraph.cc).

#pragma once

#include <optional>
#include <tenon/kernel_table.hpp>
#include <tenon/provider.hpp>

#include "providers/dnnl/node.h"
#include "providers/dnnl/plan/tensor.h"

namespace tenon::onednn {

// A translation function has the builder make a node's result. The result must have the elements of
// the node's output, but may have another shape. The function is called again for each new set of
// input shapes, unless the output is empty.
#define KERNEL(domain, op, first, last, types, translation, check, source) \
  Result Translate##translation(Node& node);                               \
  void check(PrepareContext& context);
#include "providers/dnnl/kernels.def"
#undef KERNEL

// Calls the translation function that kernels.def names for this node.
Result Translate(Node& node);

// Declines a node whose operands oneDNN cannot describe (an unknown or too high rank, or a type
// that the device lacks), or that has more than one output.
void CheckOperands(PrepareContext& context);

// Calls CheckOperands, and then translates the node on trial. Declines the node if oneDNN would run
// it with a slow reference implementation.
void CheckSpeed(PrepareContext& context);

// Replaces each unknown size with the size in `hint`, aligned at the last axis. Where the hint has
// none, uses a typical size.
Dims GuessShape(Shape shape, Shape hint = {});

// The layout in which a node views its constant weights, and the layout that its primitive wants.
struct Packing {
  Layout view;
  Layout wanted;
};

// Returns nothing if the node has no constant weights, or can use them without a reorder.
std::optional<Packing> PackingOf(const Context& context, const NodeView& node);

// Compiles a subgraph, which packs its weights. The kernel builds a plan for each new set of input
// shapes.
Kernel Compile(PrepareContext& context);

}  // namespace tenon::onednn
