// Transposing a matrix of four-byte elements.

#pragma once

#include <cstdint>

namespace tenon::cpu {

// target[i][j] = source[j][i], for `rows` values of i and `columns` of j. Strides count elements.
// Neither pointer needs to be aligned.
void TransposeWords(const void* source, int64_t source_stride, void* target, int64_t target_stride,
                    int64_t rows, int64_t columns);

}  // namespace tenon::cpu
