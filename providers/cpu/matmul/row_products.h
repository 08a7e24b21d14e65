// Products of a few vectors with a matrix that is not packed. They serve cases such as decoding one
// token, where packing would cost more than the product.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

// `count` rows of `size` contiguous elements, which start `stride` elements apart.
struct StridedRows {
  const float* data;
  int64_t stride;
  int64_t count;
  int64_t size;
};

float DotProduct(Isa isa, const float* a, const float* b, int64_t size);
// Computes output[i][j] = dot(vectors[i], matrix[j]).
void DotRows(Isa isa, const StridedRows& vectors, const StridedRows& matrix, float* output,
             int64_t output_stride);
// Computes output[i] = the sum of weights[i][j] * matrix[j]. The rows of `output` are contiguous.
void SumRows(Isa isa, const StridedRows& weights, const StridedRows& matrix, float* output);
// Returns the sum of the squares of all elements.
float SumSquares(Isa isa, const StridedRows& matrix);

}  // namespace tenon::cpu
