#pragma once

#include <algorithm>

#include "tenon/types.hpp"

namespace tenon::cpu {

// The host bounds the sizes of each tensor, but not a product of sizes from several.
inline int64_t CheckedCount(const Dims& factors) {
  constexpr int64_t kMost = int64_t{1} << 48;
  int64_t count = 1;
  for (const int64_t factor : factors) {
    Require(!__builtin_mul_overflow(count, std::max<int64_t>(factor, 1), &count) && count <= kMost,
            "working memory of shape ", factors, " is past the limit of 2^48 elements");
  }
  return ElementCount(factors);
}

}  // namespace tenon::cpu
