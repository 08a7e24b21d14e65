// Translates a single node on trial, while the model loads, to learn which implementation and which
// layout of the weights oneDNN would choose.

#pragma once

#include <optional>
#include <tenon/provider.hpp>

#include "providers/dnnl/plan/tensor.h"

namespace tenon::onednn {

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

}  // namespace tenon::onednn
