// Matrix products for kernels that are templates over the element type. They use the packed GEMM
// for float32, and plain_product.h for the other types.

#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "providers/cpu/matmul/gemm.h"
#include "providers/cpu/matmul/plain_product.h"

namespace tenon::cpu {

// A matrix whose rows start `stride` elements apart.
template <class T>
struct Rows {
  T* at(int64_t row) const { return data + row * stride; }

  T* data;
  int64_t stride;
};

// Signed integers wrap around as unsigned ones do, and so share their code.
template <class T>
auto PlainProductOf(int64_t rows, Rows<const T> a, const Matrix& b, Rows<T> c, bool adds = false) {
  using Number =
      std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;
  return PlainProduct<Number>{.rows = rows,
                              .depth = b.depth,
                              .columns = b.columns,
                              .a = reinterpret_cast<const Number*>(a.data),
                              .a_stride = a.stride,
                              .b = static_cast<const Number*>(b.data),
                              .b_depth_stride = b.depth_stride,
                              .b_column_stride = b.columns == 1 ? 1 : b.column_stride,
                              .c = reinterpret_cast<Number*>(c.data),
                              .c_stride = c.stride,
                              .adds = adds};
}

// The matrix B of a product A B. It does not own its data.
template <class T>
class RightMatrix {
 public:
  static constexpr bool kIsPacked = std::is_same_v<T, float>;

  // Returns how many elements the packed form takes. Types that are not packed need none.
  static int64_t BufferSize(Isa isa, int64_t depth, int64_t columns) {
    return kIsPacked ? PackedSize(isa, depth, columns) : 0;
  }

  // Packs `source` into `buffer` on the calling thread. For types other than float32, the result
  // refers to `source` instead.
  static RightMatrix Packing(Isa isa, const Matrix& source, T* buffer) {
    if constexpr (kIsPacked) Pack(isa, source, buffer);
    return RightMatrix(isa, source, buffer);
  }
  // Like the overload above, but packs on all threads.
  static RightMatrix Packing(const Context& context, const Matrix& source, T* buffer) {
    if constexpr (kIsPacked) PackAll(context, 1, [&](int64_t) { return source; }, buffer);
    return RightMatrix(IsaOf(context), source, buffer);
  }
  RightMatrix(Isa isa, const Matrix& source, const T* packed)
      : isa_(isa), source_(source), packed_(packed), packed_depth_(source.depth) {}
  // One of the matrices of float32 weights in any format. Multiply then needs a context, whose
  // scratch it may use.
  RightMatrix(const Weights& weights, int64_t matrix)
      : isa_(weights.isa()),
        source_{nullptr, weights.depth(), weights.columns()},
        weights_(&weights),
        matrix_(matrix) {}

  // Returns a view of at least the first `count` columns. The count is rounded up to whole panels.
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

  // See Product::is_backwards.
  void ReverseOrder() { is_backwards_ = !is_backwards_; }

  // Computes C = A B, or C += A B if `adds`. Uses all threads if `context` is not null.
  void Multiply(const Context* context, int64_t rows, Rows<const T> a, Rows<T> c,
                bool adds = false) const {
    if constexpr (kIsPacked) {
      const Product product = {.rows = rows,
                               .columns = source_.columns,
                               .depth = source_.depth,
                               .a = a.data,
                               .a_stride = a.stride,
                               .matrix = matrix_,
                               .is_backwards = is_backwards_,
                               .c = c.data,
                               .c_stride = c.stride,
                               .epilogue = {.residual = adds ? c.data : nullptr}};
      const FloatWeights floats(isa_, packed_depth_, source_.columns, packed_);
      if (context == nullptr) return floats.MultiplyHere(product);
      (weights_ != nullptr ? *weights_ : floats).Multiply(*context, product);
    } else if (context != nullptr) {
      MultiplyPlain(*context, PlainProductOf(rows, a, source_, c, adds));
    } else {
      MultiplyPlain(isa_, PlainProductOf(rows, a, source_, c, adds));
    }
  }

 private:
  Isa isa_;
  Matrix source_;
  const T* packed_ = nullptr;
  int64_t packed_depth_ = 0;
  const Weights* weights_ = nullptr;
  int64_t matrix_ = 0;
  bool is_backwards_ = false;
};

}  // namespace tenon::cpu
