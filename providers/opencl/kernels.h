// Declares what kernels.def names.

#pragma once

#include <tenon/geometry.hpp>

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

template <class... Parts>
[[noreturn]] void Decline(const Parts&... parts) {
  Fail(TENON_UNSUPPORTED, parts...);
}

}  // namespace tenon::opencl
