// Softmax of one row. `output` may be `input`.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

void SoftmaxRow(Isa isa, const float* input, float* output, int64_t count);
void LogSoftmaxRow(Isa isa, const float* input, float* output, int64_t count);

// Softmax of scale * row + mask, in place, but for the division by the sum that it returns. The
// mask may be null.
float Exponentiate(Isa isa, float* row, int64_t count, float scale, const float* mask);

}  // namespace tenon::cpu
