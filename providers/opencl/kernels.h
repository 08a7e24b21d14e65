// Declares what kernels.def names.

#pragma once

#include <tenon/geometry.hpp>

#include "providers/opencl/device/tiles.h"
#include "providers/opencl/program/launcher.h"
#include "providers/opencl/program/translation.h"

namespace tenon::opencl {

// A translation sees a node before any run, and declines it by throwing.
#define KERNEL(domain, op, first, last, types, translation, source) \
  Translation Translate##translation(const NodeView& node, const Tiles& tiles);
#include "providers/opencl/kernels.def"
#undef KERNEL

// The one on the node's line.
Translation Translate(const NodeView& node, const Tiles& tiles);

template <class... Parts>
[[noreturn]] void Decline(const Parts&... parts) {
  Fail(TENON_UNSUPPORTED, parts...);
}

}  // namespace tenon::opencl
