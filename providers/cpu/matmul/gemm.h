// Packing and multiplying matrices of float32.

#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "providers/cpu/matmul/gemm_panel.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// A right-hand matrix as it is stored. The data may be unaligned, as it is in a model's file.
struct Matrix {
  Matrix Advanced(int64_t elements) const {
    Matrix moved = *this;
    moved.data = static_cast<const char*>(data) + elements * static_cast<int64_t>(sizeof(float));
    return moved;
  }

  const void* data;
  int64_t depth;
  int64_t columns;
  int64_t depth_stride;
  int64_t column_stride;
};

// In floats, and a whole number of vectors.
inline int64_t PackedSize(Isa isa, int64_t depth, int64_t columns) {
  return depth * PanelLayoutOf(isa).padded(columns);
}

// Writes `source` as the rows from `first_row` on of a packed matrix that has `packed_depth` rows.
void PackPanel(Isa isa, const Matrix& source, int64_t panel, float* packed, int64_t first_row,
               int64_t packed_depth);

// On the calling thread.
void Pack(Isa isa, const Matrix& source, float* packed);
void Multiply(Isa isa, const Product& product);

// On all threads. The matrices have one size, and are packed one after the other.
void PackAll(const Context& context, int64_t count, absl::FunctionRef<Matrix(int64_t)> source,
             float* packed);
// On all threads. The products have one size.
void MultiplyAll(const Context& context, int64_t count,
                 absl::FunctionRef<Product(int64_t)> product);

struct ProductSizes {
  int64_t count;
  int64_t rows;
  int64_t columns;
  int64_t depth;  // In words of four bytes.
};

// Calls `multiply` for each panel of each product, with ranges of rows that together cover it.
void ForEachPanel(
    const Context& context, const ProductSizes& sizes,
    absl::FunctionRef<void(int64_t product, int64_t panel, int64_t begin, int64_t end)> multiply);

}  // namespace tenon::cpu
