// The standard MatMul and Gemm.

#include <algorithm>
#include <array>
#include <utility>

#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/dense_weights.h"
#include "providers/cpu/matmul/linear.h"
#include "providers/cpu/matmul/right_matrix.h"
#include "providers/cpu/matmul/stacks.h"

namespace tenon::cpu {
namespace {

void MatMul(const KernelContext& context, const Weights& weights) {
  const Stacks stacks(context.input(0).shape(), context.input(1).shape());
  const Product first =
      weights.Times(context.Input<float>(0).data(), stacks.rows, context.Output<float>(0).data());
  if (stacks.count() == 1) return weights.Multiply(context, first);
  weights.MultiplyAll(context, stacks.count(), [&](int64_t i) {
    Product product = first;
    product.a += stacks.left(i) * first.rows * first.depth;
    product.matrix = stacks.right(i);
    product.c += i * first.rows * first.columns;
    return product;
  });
}

template <class T>
void PlainMatMul(const KernelContext& context) {
  const Stacks stacks(context.input(0).shape(), context.input(1).shape());
  const int64_t depth = stacks.depth;
  const int64_t columns = stacks.columns;
  for (int64_t i = 0; i < stacks.count(); ++i) {
    const Matrix b = {context.Input<T>(1).data() + stacks.right(i) * depth * columns, depth,
                      columns, columns, 1};
    RightMatrix<T>(IsaOf(context), b, nullptr)
        .Multiply(&context, stacks.rows,
                  {context.Input<T>(0).data() + stacks.left(i) * stacks.rows * depth, depth},
                  {context.Output<T>(0).data() + i * stacks.rows * columns, columns});
  }
}

// Handles Gemm's transA, alpha, beta and C. `multiply(a, rows, y)` must compute the plain product
// of the contiguous rows `a` with B.
template <class T, class Multiply>
void Gemm(const KernelContext& context, const Multiply& multiply) {
  const Attributes attributes = context.attributes();
  const TensorView output = context.output(0);
  const T* a = context.Input<T>(0).data();
  if (attributes.Flag("transA")) {
    auto* moved = context.Scratch<T>(context.input(0).count());
    Transpose(context, context.input(0).shape(), Dims{1, 0}, sizeof(T), a, moved);
    a = moved;
  }
  multiply(a, output.shape()[0], context.Output<T>(0).data());

  using Factor = std::conditional_t<std::is_integral_v<T>, long double, T>;
  constexpr T kZero = 0;
  const Factor alpha = attributes.Float("alpha");
  const Factor beta = attributes.Float("beta");
  const bool adds = context.input(2) && beta != 0;
  if (!adds && alpha == 1) return;
  const Strided addend =
      adds ? Strided::Broadcast(context.input(2), 2) : Strided::Of(&kZero, {0, 0});
  ForEachRow(context, output.shape(), std::array{Strided::Dense(output), addend},
             [&](const Row& row) {
               auto* y = row.at<T>(0);
               for (int64_t i = 0; i < row.count; ++i) {
                 y[i] = ConvertNumber<T>(alpha * y[i] + beta * row.at<T>(1)[i * row.steps[1]]);
               }
             });
}

template <class T>
void PlainGemm(const KernelContext& context) {
  Matrix b = MatrixSource(context, context.attributes().Flag("transB")).piece;
  b.data = context.input(1).data();
  Gemm<T>(context, [&](const T* a, int64_t rows, T* y) {
    RightMatrix<T>(IsaOf(context), b, nullptr)
        .Multiply(&context, rows, {a, b.depth}, {y, b.columns});
  });
}

constexpr TypeSet kPlain = {kFloat64, kInt32, kInt64, kUint32, kUint64};

}  // namespace

Kernel MakeMatMul(PrepareContext& context) {
  if (context.input(0).type() != kFloat32) {
    return KernelByType<kOnnxMatMulTypes & kPlain>(context, []<class T> { return PlainMatMul<T>; });
  }
  const NodeWeights right = DenseWeightsOf(context);
  return {.run = [=](KernelContext& run) { MatMul(run, *right.In(run)); }, .note = right.note};
}

Kernel MakeGemm(PrepareContext& context) {
  if (context.input(0).type() != kFloat32) {
    return KernelByType<kOnnxGemmTypes & kPlain>(context, []<class T> { return PlainGemm<T>; });
  }
  const NodeWeights right = DenseWeightsOf(context);
  const auto multiply = [=](KernelContext& run) {
    const SharedWeights weights = right.In(run);
    Gemm<float>(run, [&](const float* a, int64_t rows, float* y) {
      weights->Multiply(run, weights->Times(a, rows, y));
    });
  };
  return {.run = multiply, .note = right.note};
}

}  // namespace tenon::cpu
