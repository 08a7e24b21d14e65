// Vector code that compares a block of samples with many vectors, for linear models and support
// vector machines. The lanes run across the samples, so each sum is taken in the order of the
// features, and a sample's result does not depend on its block.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

// The pitch of a block is a multiple of this.
inline constexpr int64_t kSampleLanes = 8;

enum class Measure : uint8_t { kDotProduct, kSquaredDistance };

struct Comparison {
  Measure measure;
  int64_t width;          // The features of a sample or of a vector.
  const double* samples;  // [width][pitch]
  int64_t pitch;
  const double* vectors;  // [count][width]
  int64_t count;
  double* results;  // [count][pitch]
};

void Compare(Isa isa, const Comparison& comparison);

}  // namespace tenon::cpu
