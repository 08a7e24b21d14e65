// The float32 matrix product (GEMM): packing B into panels, and dividing the work among threads.
// The micro-kernel is in gemm_panel.h.

#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "providers/cpu/matmul/gemm_panel.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// The matrix B before packing. Its data may be unaligned, as weights are in a model's file.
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

// Returns the number of floats in a packed matrix, which is a whole number of vectors.
inline int64_t PackedSize(Isa isa, int64_t depth, int64_t columns) {
  return depth * PanelLayoutOf(isa).padded(columns);
}

// Packs one panel of `source` into a packed matrix of `packed_depth` rows, starting at its row
// `first_row`. A convolution uses this to stack the weights of its taps.
void PackPanel(Isa isa, const Matrix& source, int64_t panel, float* packed, int64_t first_row,
               int64_t packed_depth);

// These two run on the calling thread.
void Pack(Isa isa, const Matrix& source, float* packed);
void Multiply(Isa isa, const Product& product);

// Packs `count` matrices of equal size, one after the other, on all threads.
void PackAll(const Context& context, int64_t count, absl::FunctionRef<Matrix(int64_t)> source,
             float* packed);
// Computes `count` products of equal size, on all threads.
void MultiplyAll(const Context& context, int64_t count,
                 absl::FunctionRef<Product(int64_t)> product);

struct ProductSizes {
  int64_t count;
  int64_t rows;
  int64_t columns;
  int64_t depth;  // Counted in four-byte words, so that integer products can be compared.
};

// Divides `count` products among the threads. Each call of `multiply` gets one panel of one
// product, and a range of its rows.
void ForEachPanel(
    const Context& context, const ProductSizes& sizes,
    absl::FunctionRef<void(int64_t product, int64_t panel, int64_t begin, int64_t end)> multiply);

}  // namespace tenon::cpu
