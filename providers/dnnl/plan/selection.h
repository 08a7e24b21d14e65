// Finding layouts for which oneDNN has a fast implementation of an operation.

#pragma once

#include <cstddef>
#include <cstdint>

#include "providers/dnnl/plan/operation.h"

namespace tenon::onednn {

enum class Speed : uint8_t {
  kNone,
  kReference,  // Element by element, and hundreds of times slower.
  kGeneric,    // Through a plain GEMM, with copies around it and post-ops in further passes.
  kTuned,
};

Speed SpeedOf(const Descriptor& descriptor);

struct Selection {
  Descriptor descriptor{};
  Speed speed = Speed::kNone;
  bool accumulates = false;  // The result is added to the first post-op's operand, in its memory.
};

// With the first `post_op_count` of the operation's post-ops.
Selection Select(const dnnl::engine& engine, const Operation& operation, size_t post_op_count,
                 bool may_accumulate = false);

inline int PostOpRole(size_t index) {
  return DNNL_ARG_ATTR_MULTIPLE_POST_OP(static_cast<int>(index)) | DNNL_ARG_SRC_1;
}

}  // namespace tenon::onednn
