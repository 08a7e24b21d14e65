// Searches for layouts in which oneDNN has a fast implementation of an operation.

#pragma once

#include <cstddef>
#include <cstdint>

#include "providers/dnnl/plan/operation.h"

namespace tenon::onednn {

// The classes of oneDNN's implementations, from the slowest to the fastest.
enum class Speed : uint8_t {
  kNone,
  kReference,  // Works element by element, and is hundreds of times slower.
  kGeneric,    // Calls a plain GEMM, with copies around it and extra passes for post-ops.
  kTuned,
};

Speed SpeedOf(const Descriptor& descriptor);

struct Selection {
  Descriptor descriptor{};
  Speed speed = Speed::kNone;
  // Whether the result is added in place to the operand of the first post-op.
  bool accumulates = false;
};

// Selects the fastest implementation of an operation with its first `post_op_count` post-ops. Tries
// the arguments' own layouts, then row-major layouts, and then channels-last layouts.
Selection Select(const dnnl::engine& engine, const Operation& operation, size_t post_op_count,
                 bool may_accumulate = false);

inline int PostOpRole(size_t index) {
  return DNNL_ARG_ATTR_MULTIPLE_POST_OP(static_cast<int>(index)) | DNNL_ARG_SRC_1;
}

}  // namespace tenon::onednn
