// Products for kernels that serve several types: float32 on the packed GEMM, others on plain loops.

#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "providers/cpu/matmul/gemm.h"
#include "providers/cpu/common/parallel.h"

namespace tenon::cpu {

// Strides count elements.
template <class T>
struct Rows {
  T* at(int64_t row) const { return data + row * stride; }

  T* data;
  int64_t stride;
};

template <class T>
class RightMatrix {
 public:
  static constexpr bool kIsPacked = std::is_same_v<T, float>;

  // How many elements its packed form takes.
  static int64_t Room(Isa isa, int64_t depth, int64_t columns) {
    return kIsPacked ? PackedSize(isa, depth, columns) : 0;
  }

  // Packs into `room` on the calling thread. Other types keep referring to the source.
  static RightMatrix Packing(Isa isa, const Matrix& source, T* room) {
    if constexpr (kIsPacked) Pack(isa, source, room);
    return RightMatrix(isa, source, room);
  }
  // The same, on all threads.
  static RightMatrix Packing(const Context& context, const Matrix& source, T* room) {
    if constexpr (kIsPacked) PackAll(context, 1, [&](int64_t) { return source; }, room);
    return RightMatrix(IsaOf(context), source, room);
  }
  RightMatrix(Isa isa, const Matrix& source, const T* packed)
      : isa_(isa), source_(source), packed_(packed), packed_depth_(source.depth) {}

  // At least this many, since packed columns go by whole panels.
  RightMatrix FirstColumns(int64_t count) const {
    RightMatrix part = *this;
    const PanelLayout layout = PanelLayoutOf(isa_);
    part.source_.columns = std::min(source_.columns, layout.count(count) * layout.width);
    return part;
  }
  RightMatrix FirstRows(int64_t count) const {
    RightMatrix part = *this;
    part.source_.depth = count;
    return part;
  }

  // C = A B, or C += A B. On all threads if there is a context.
  void Multiply(const Context* context, int64_t rows, Rows<const T> a, Rows<T> c,
                bool adds = false) const {
    if constexpr (kIsPacked) {
      const Product product = {.rows = rows,
                               .columns = source_.columns,
                               .depth = source_.depth,
                               .a = a.data,
                               .a_stride = a.stride,
                               .b = packed_,
                               .b_spare_rows = packed_depth_ - source_.depth,
                               .c = c.data,
                               .c_stride = c.stride,
                               .epilogue = {.residual = adds ? c.data : nullptr}};
      if (context == nullptr) return cpu::Multiply(isa_, product);
      MultiplyAll(*context, 1, [&](int64_t) { return product; });
    } else if (context != nullptr) {
      ParallelItems(*context, rows, source_.depth * source_.columns,
                    [&](int64_t i) { MultiplyRow(a.at(i), c.at(i), adds); });
    } else {
      for (int64_t i = 0; i < rows; ++i) MultiplyRow(a.at(i), c.at(i), adds);
    }
  }

 private:
  void MultiplyRow(const T* a, T* c, bool adds) const {
    const auto [data, depth, columns, depth_stride, column_stride] = source_;
    if (!adds) std::fill_n(c, columns, T{});
    for (int64_t k = 0; k < depth; ++k) {
      const T* b = static_cast<const T*>(data) + k * depth_stride;
      for (int64_t j = 0; j < columns; ++j) c[j] += a[k] * b[j * column_stride];
    }
  }

  Isa isa_;
  Matrix source_;
  const T* packed_;
  int64_t packed_depth_;
};

}  // namespace tenon::cpu
