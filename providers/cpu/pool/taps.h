// The one vector loop of the pools: it combines a few runs of elements that lie at equal distances.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

// A maximum ignores NaN, unless all its operands are NaN.
enum class Pooling : uint8_t { kMax, kSum };

// Rows that start `pitch` elements apart. The pitch may be negative.
struct Pitched {
  void* data = nullptr;
  int64_t pitch = 0;
};

// For each row in turn, and each i below `count`:
//
//   target[i] = scale * (seed[i] + source[i] + source[i + step] + source[i + 2 * step] + ...)
//
// There are `taps` terms from the source, and all are added from the left. A maximum has no scale.
// The target may be the seed, and may be the source or lie before it in the same memory.
struct PoolTaps {
  Pitched target;
  Pitched seed;  // Null for none.
  Pitched source;
  int64_t rows;
  int64_t count;
  int64_t taps;  // There must be a tap or a seed.
  int64_t step;
  double scale = 1;
  const void* scales = nullptr;  // If not null, a scale for each i, in place of the one above.
};

using TapFunction = void (*)(const PoolTaps&);

template <Pooling kPooling, class T>
TapFunction TapFunctionOf(Isa isa);

}  // namespace tenon::cpu
