// Products of one row with a matrix that is not packed, for when packing would cost more than they
// do.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

// output[i] = row · matrix[i], for `count` rows of `size` elements that are `stride` apart.
void DotRows(Isa isa, const float* row, const float* matrix, int64_t stride, int64_t count,
             int64_t size, float* output);
// output = the sum of weights[i] * matrix[i].
void SumRows(Isa isa, const float* weights, const float* matrix, int64_t stride, int64_t count,
             int64_t size, float* output);
// The sum of the squares of all elements of such a matrix.
float SumSquares(Isa isa, const float* matrix, int64_t stride, int64_t count, int64_t size);

}  // namespace tenon::cpu
