// Products of one vector with a matrix that is not packed. They serve cases such as decoding one
// token, where packing would cost more than the product.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

// Computes output[i] = dot(row, matrix[i]). The matrix has `count` rows of `size` elements, which
// start `stride` elements apart.
void DotRows(Isa isa, const float* row, const float* matrix, int64_t stride, int64_t count,
             int64_t size, float* output);
// Computes output = the sum of weights[i] * matrix[i], for a matrix with the same layout.
void SumRows(Isa isa, const float* weights, const float* matrix, int64_t stride, int64_t count,
             int64_t size, float* output);
// Returns the sum of the squares of all elements of such a matrix.
float SumSquares(Isa isa, const float* matrix, int64_t stride, int64_t count, int64_t size);

}  // namespace tenon::cpu
