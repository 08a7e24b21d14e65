// MatMul and Gemm as calls of CBLAS. The host has already checked the operands and allocated the
// output, so the kernels only describe the matrices and divide the work among threads.

#include "providers/blas/products.h"

#include <algorithm>
#include <climits>
#include <type_traits>

#include "providers/blas/library.h"

namespace tenon::blas {
namespace {

// C = alpha * A * B + beta * C, on dense row-major matrices.
template <class T>
struct Product {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const T* a;
  const T* b;
  T* c;
  bool transpose_a = false;
  bool transpose_b = false;
  T alpha = 1;
  T beta = 0;
};

// Splits the result into `parts` along its longer side, and computes the part with this index.
template <class T>
void MultiplyPart(Product<T> p, int64_t index, int64_t parts) {
  const int64_t a_stride = std::max<int64_t>(p.transpose_a ? p.rows : p.depth, 1);
  const int64_t b_stride = std::max<int64_t>(p.transpose_b ? p.depth : p.columns, 1);
  const int64_t c_stride = p.columns;
  const bool by_rows = p.rows > p.columns;
  int64_t& length = by_rows ? p.rows : p.columns;
  const int64_t begin = length * index / parts;
  length = length * (index + 1) / parts - begin;
  if (by_rows) p.a += begin * (p.transpose_a ? 1 : a_stride);
  if (!by_rows) p.b += begin * (p.transpose_b ? b_stride : 1);
  p.c += begin * (by_rows ? c_stride : 1);

  const auto call = [&](auto gemm) {
    const SingleThreaded alone;
    gemm(CblasRowMajor, p.transpose_a ? CblasTrans : CblasNoTrans,
         p.transpose_b ? CblasTrans : CblasNoTrans, p.rows, p.columns, p.depth, p.alpha, p.a,
         a_stride, p.b, b_stride, p.beta, p.c, c_stride);
  };
  if constexpr (std::is_same_v<T, float>) {
    call(cblas_sgemm);
  } else {
    call(cblas_dgemm);
  }
}

// Divides `count` products of the same size among the session's threads. `product_at(i)` describes
// each. If whole products do not spread evenly, each is split into parts.
template <class ProductAt>
void MultiplyAll(const Context& context, int64_t count, const ProductAt& product_at) {
  // This many multiplications take a few microseconds, which pays for waking a thread.
  constexpr double kMinWorkPerThread = 1 << 18;
  const auto first = product_at(0);
  Require(std::max({first.rows, first.columns, first.depth}) <= INT_MAX, "CBLAS takes sizes up to ",
          INT_MAX);
  const double work = static_cast<double>(count * first.rows * first.columns) * first.depth;
  const auto threads =
      static_cast<int64_t>(std::clamp<double>(work / kMinWorkPerThread, 1, context.threads()));
  const int64_t parts = count >= 4 * threads || count % threads == 0 ? 1 : threads;
  context.ParallelFor(threads, [&](int64_t thread, int /*worker*/) {
    for (int64_t task = thread; task < count * parts; task += threads) {
      MultiplyPart(product_at(task / parts), task % parts, parts);
    }
  });
}

// The offset in a broadcast operand that corresponds to element `index` of the shape `whole`.
int64_t BroadcastOffset(Shape operand, Shape whole, int64_t index) {
  const Dims strides = BroadcastStrides(operand, whole.size());
  int64_t offset = 0;
  for (size_t axis = whole.size(); axis-- > 0; index /= whole[axis]) {
    offset += index % whole[axis] * strides[axis];
  }
  return offset;
}

template <class T>
void MatMul(const KernelContext& context) {
  const Shape a = context.input(0).shape();
  const Shape b = context.input(1).shape();
  // If B is a single matrix, the batch axes of A merge into its rows, which gives one product.
  const bool has_one_b = ElementCount(BatchAxes(b)) == 1;
  const Dims batch = has_one_b ? Dims() : Broadcast(BatchAxes(a), BatchAxes(b));
  const Shape a_batch = has_one_b ? Shape() : BatchAxes(a);
  const Shape b_batch = has_one_b ? Shape() : BatchAxes(b);
  const int64_t rows = ElementCount(a.first(a.size() - 1).subspan(a_batch.size()));
  const int64_t columns = b.size() > 1 ? b.back() : 1;
  const int64_t depth = a.back();
  const T* a_data = context.Input<T>(0).data();
  const T* b_data = context.Input<T>(1).data();
  T* c_data = context.Output<T>(0).data();
  MultiplyAll(context, ElementCount(batch), [&](int64_t i) {
    return Product<T>{rows,
                      columns,
                      depth,
                      a_data + BroadcastOffset(a_batch, batch, i) * rows * depth,
                      b_data + BroadcastOffset(b_batch, batch, i) * depth * columns,
                      c_data + i * rows * columns};
  });
}

template <class T>
void Gemm(const KernelContext& context) {
  const Attributes attributes = context.attributes();
  const bool transpose_a = attributes.Flag("transA");
  const Product<T> product = {.rows = context.output(0).shape()[0],
                              .columns = context.output(0).shape()[1],
                              .depth = context.input(0).shape()[transpose_a ? 0 : 1],
                              .a = context.Input<T>(0).data(),
                              .b = context.Input<T>(1).data(),
                              .c = context.Output<T>(0).data(),
                              .transpose_a = transpose_a,
                              .transpose_b = attributes.Flag("transB"),
                              .alpha = attributes.Float("alpha"),
                              .beta = context.input(2) ? attributes.Float("beta") : 0};
  // With an alpha of zero, BLAS may skip the product. But zero times a NaN or an infinity is NaN,
  // so the product is computed first, and then scaled here.
  const T beta = product.beta;
  const bool is_scaled_here = product.alpha == 0;
  if (is_scaled_here) {
    Product<T> plain = product;
    plain.alpha = 1;
    plain.beta = 0;
    MultiplyAll(context, 1, [&](int64_t) { return plain; });
    for (T& element : context.Output<T>(0)) element *= product.alpha;
  }
  if (beta != 0) {
    const T* addend = context.Input<T>(2).data();
    const Dims strides = BroadcastStrides(context.input(2).shape(), 2);
    for (int64_t row = 0; row < product.rows; ++row) {
      for (int64_t column = 0; column < product.columns; ++column) {
        T& element = product.c[row * product.columns + column];
        const T term = addend[row * strides[0] + column * strides[1]];
        element = is_scaled_here ? element + beta * term : term;
      }
    }
  }
  if (!is_scaled_here) MultiplyAll(context, 1, [&](int64_t) { return product; });
}

bool IsFloat32(const Context& context) { return context.input(0).type() == kFloat32; }

}  // namespace

Kernel MakeGemm(PrepareContext& context) {
  return {IsFloat32(context) ? Gemm<float> : Gemm<double>};
}

Kernel MakeMatMul(PrepareContext& context) {
  return {IsFloat32(context) ? MatMul<float> : MatMul<double>};
}

}  // namespace tenon::blas
