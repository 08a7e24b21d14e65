// The float32 matrix product (GEMM): packing B into panels, and those panels as Weights.

#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "providers/cpu/matmul/gemm_panel.h"
#include "providers/cpu/matmul/weights.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// The matrix B before packing. Its data may be unaligned, as weights are in a model's file.
struct Matrix {
  Matrix Advanced(int64_t elements) const {
    Matrix moved = *this;
    moved.data = static_cast<const char*>(data) + elements * (type == kFloat32 ? 4 : 2);
    return moved;
  }

  const void* data;
  int64_t depth;
  int64_t columns;
  int64_t depth_stride;
  int64_t column_stride;
  ElementType type = kFloat32;  // Only dense_weights.h also takes float16 and bfloat16.
};

// Returns the number of floats in a packed matrix, which is a whole number of vectors.
inline int64_t PackedSize(Isa isa, int64_t depth, int64_t columns) {
  return depth * PanelLayoutOf(isa).padded(columns);
}

// Writes one panel's columns of `source` to `target`, as rows of that panel's width.
void PackPanel(Isa isa, const Matrix& source, int64_t panel, float* target);
// Packs a whole matrix on the calling thread.
void Pack(Isa isa, const Matrix& source, float* packed);
// Packs `count` matrices of equal size, one after the other, on all threads.
void PackAll(const Context& context, int64_t count, absl::FunctionRef<Matrix(int64_t)> source,
             float* packed);

// A product may use only the first rows of these weights, or only their first panels.
class FloatWeights final : public Weights {
 public:
  FloatWeights(Isa isa, int64_t depth, int64_t columns, const float* packed)
      : Weights(isa, depth, columns, {}), layout_(PanelLayoutOf(isa)), packed_(packed) {}

  void MultiplyPanel(const Product& product, const PanelTask& task) const override;
  void ReadColumn(int64_t column, float* target) const override;

 private:
  PanelLayout layout_;
  const float* packed_;
};

}  // namespace tenon::cpu
