// Standardizing one row of floats.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

template <class T>
struct Moments {
  T mean;
  T variance;
};

// In two passes, so that a large mean does not swamp a small variance.
Moments<float> MeasureRow(Isa isa, const float* input, int64_t count);

// (input - mean) * factor * scale + bias. `scale` and `bias` are rows, or null.
void NormalizeRow(Isa isa, const float* input, float* output, int64_t count, float mean,
                  float factor, const float* scale, const float* bias);

}  // namespace tenon::cpu
