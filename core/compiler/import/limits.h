// How large a model may be. docs/limits.md has these and the other limits.

#pragma once

#include <cstddef>

#include "tenon/types.hpp"

namespace tenon::core {

inline constexpr size_t kMaxNodes = 1'000'000;
inline constexpr size_t kMaxAttributes = 1024;  // For one node.
inline constexpr int kMaxNesting = 64;          // For branches and function calls together.
// A nested graph lies three protobuf messages deeper than its parent, and its types take some more.
inline constexpr int kMaxMessageDepth = 3 * kMaxNesting + 32;

// What inlining may add to a model, with each node counted as kBytesOfNode and its attributes.
inline constexpr size_t kMaxInlinedBytes = size_t{256} << 20;
inline constexpr size_t kBytesOfNode = 1024;

inline void RequireFewNodes(size_t count) {
  if (count > kMaxNodes) {
    Fail(TENON_UNSUPPORTED, "the model is past the limit of ", kMaxNodes, " nodes");
  }
}

[[noreturn]] inline void FailForNesting() {
  Fail(TENON_INVALID_MODEL, "functions call themselves, or they and graphs nest past the limit of ",
       kMaxNesting);
}

}  // namespace tenon::core
