// Matrix products whose operands are both read as they lie in memory. They serve every type but
// float32, and those float32 products that would not repay packing B.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"

namespace tenon::cpu {

// C = A B, or C += A B. The rows of A and of C are contiguous, and so are either the rows or the
// columns of B. T is float, double, uint32_t or uint64_t.
template <class T>
struct PlainProduct {
  // Whether packing B would take about as long as the whole product does without it.
  bool is_light() const { return rows <= kFewRows || has_few_dots() || is_tiny(); }

  bool has_few_dots() const { return b_depth_stride == 1 && columns <= 2 && depth >= 16; }
  bool is_tiny() const {
    return b_column_stride == 1 && depth * columns <= 256 && (rows <= 16 || depth <= 4);
  }

  static constexpr int64_t kFewRows = 3;

  int64_t rows;
  int64_t depth;
  int64_t columns;
  const T* a;
  int64_t a_stride;
  const T* b;
  int64_t b_depth_stride;
  int64_t b_column_stride;
  T* c;
  int64_t c_stride;
  bool adds = false;
};

// Runs on the calling thread.
template <class T>
void MultiplyPlain(Isa isa, const PlainProduct<T>& product);

// Runs on all threads, and gives the same bits.
template <class T>
void MultiplyPlain(const Context& context, const PlainProduct<T>& product);

}  // namespace tenon::cpu
