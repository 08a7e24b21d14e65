// Translating one node before any run, to see what oneDNN would make of it.

#pragma once

#include <optional>
#include <tenon/provider.hpp>

#include "providers/dnnl/plan/tensor.h"

namespace tenon::onednn {

// The shape with its free sizes taken from `like`, aligned at the last axis, or else made up.
Dims Guess(Shape shape, Shape like = {});

// How a node views its constant weights, and the layout in which its primitive wants them.
struct Packing {
  Layout view;
  Layout wanted;
};

// Nothing if the node has no such weights, or can use them as they are.
std::optional<Packing> PackingOf(const Context& context, const NodeView& node);

}  // namespace tenon::onednn
