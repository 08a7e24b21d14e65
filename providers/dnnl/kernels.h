// Declares what kernels.def names.

#pragma once

#include <tenon/provider.hpp>

#include "providers/dnnl/node.h"

namespace tenon::onednn {

// A translation has the builder make a node's result, which must have the elements of its output
// but need not have that shape. It runs for each new set of shapes, unless the output is empty.
#define KERNEL(domain, op, first, last, types, translation, check, source) \
  Result Translate##translation(Node& node);                               \
  void check(PrepareContext& context);
#include "providers/dnnl/kernels.def"
#undef KERNEL

// The one on the node's line.
Result Translate(Node& node);

// Declines what oneDNN has no tensors for: unknown or high ranks, and types that the device lacks.
void CheckOperands(PrepareContext& context);
void CheckAttention(PrepareContext& context);

// Also translates the node on trial, and declines it if that takes a reference implementation.
void Try(PrepareContext& context);

template <class... Parts>
[[noreturn]] void Decline(const Parts&... parts) {
  Fail(TENON_UNSUPPORTED, parts...);
}

}  // namespace tenon::onednn
