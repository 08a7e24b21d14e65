// Softmax of one row. `output` may be `input`.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

// Of scale * input + mask. The mask may be null.
void SoftmaxRow(Isa isa, const float* input, float* output, int64_t count, float scale = 1,
                const float* mask = nullptr);

void LogSoftmaxRow(Isa isa, const float* input, float* output, int64_t count);

}  // namespace tenon::cpu
