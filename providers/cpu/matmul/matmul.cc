// The standard MatMul and Gemm.

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/dense_weights.h"
#include "providers/cpu/matmul/gemm_panel.h"
#include "providers/cpu/matmul/linear.h"
#include "providers/cpu/matmul/plain_product.h"
#include "providers/cpu/matmul/right_matrix.h"
#include "providers/cpu/matmul/stacks.h"

namespace tenon::cpu {
namespace {

// A fed B that only one block of rows reads. Packing a panel just before its use saves writing all
// panels to memory, and reading them back.
class FedWeights final : public Weights {
 public:
  static constexpr int64_t kMostRows = 48 * kTileRows;

  FedWeights(Isa isa, const Matrix& first)
      : Weights(isa, first.depth, first.columns, {}), first_(first) {}

  int64_t BufferSize(int64_t /*rows*/) const override { return ExpansionSize(isa(), depth()); }
  void MultiplyPanel(const Product& product, const PanelTask& task) const override {
    const auto pack = [&](int64_t first_row, int64_t rows, float* target) {
      Matrix part =
          first_.Advanced(product.matrix * depth() * columns() + first_row * first_.depth_stride);
      part.depth = rows;
      PackPanel(isa(), part, task.panel, target);
    };
    MultiplyEncodedPanel(isa(), product, task, {first_.data, 0, pack});
  }

 private:
  Matrix first_;
};

// The products of the matrices of A, whose rows are contiguous, with those of the node's input 1.
template <class T>
struct StackedProducts {
  void Multiply(const Weights& weights) const {
    const Product first = weights.Times(a, stacks.rows, y);
    weights.MultiplyAll(context, stacks.count(), [&](int64_t i) {
      Product product = first;
      product.a += stacks.left(i) * first.rows * first.depth;
      product.matrix = stacks.right(i);
      product.c += i * first.rows * first.columns;
      return product;
    });
  }

  // `right` is used only for float32.
  void Run(const NodeWeights& right) const {
    if constexpr (std::is_same_v<T, float>) {
      if (right.lasting) return Multiply(*right.lasting);
    }
    Matrix b = MatrixSource(context, context.attributes().Flag("transB")).piece;
    b.data = context.input(1).data();
    const auto first = PlainProductOf<T>(stacks.rows, {a, b.depth}, b, {y, b.columns});
    if constexpr (std::is_same_v<T, float>) {
      if (!first.is_light()) {
        const bool is_read_once = stacks.rows <= FedWeights::kMostRows && !stacks.shares_right();
        return is_read_once ? Multiply(FedWeights(IsaOf(context), b))
                            : Multiply(*right.In(context));
      }
    }
    const auto product = [&](int64_t i) {
      auto own = first;
      own.a += stacks.left(i) * own.rows * own.depth;
      own.b += stacks.right(i) * own.depth * own.columns;
      own.c += i * own.rows * own.columns;
      return own;
    };
    const int64_t cost = first.rows * first.depth * first.columns;
    const bool is_small = cost <= CachesOf(context).level2;
    if (is_small && stacks.count() > 1) {
      const Isa isa = IsaOf(context);
      ParallelItems(context, stacks.count(), cost,
                    [&](int64_t i) { MultiplyPlain(isa, product(i)); });
    } else {
      for (int64_t i = 0; i < stacks.count(); ++i) MultiplyPlain(context, product(i));
    }
  }

  const KernelContext& context;
  Stacks stacks;
  const T* a;
  T* y;
};

template <class T>
void MatMul(const KernelContext& context, const NodeWeights& right) {
  Dims b = context.input(1).shape();
  if (context.attributes().Flag("transB")) std::swap(b.back(), b[b.size() - 2]);
  const Stacks stacks(context.input(0).shape(), b);
  StackedProducts<T>{context, stacks, context.Input<T>(0).data(), context.Output<T>(0).data()}.Run(
      right);
}

template <class T>
void Gemm(const KernelContext& context, const NodeWeights& right) {
  const Attributes attributes = context.attributes();
  const TensorView output = context.output(0);
  const T* a = context.Input<T>(0).data();
  if (attributes.Flag("transA")) {
    auto* moved = context.Scratch<T>(context.input(0).count());
    Transpose(context, context.input(0).shape(), Dims{1, 0}, sizeof(T), a, moved);
    a = moved;
  }
  const int64_t depth = context.input(0).shape()[attributes.Flag("transA") ? 0 : 1];
  const Stacks stacks(Dims{output.shape()[0], depth}, Dims{depth, output.shape()[1]});
  StackedProducts<T>{context, stacks, a, context.Output<T>(0).data()}.Run(right);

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

using Multiplication = void (*)(const KernelContext&, const NodeWeights&);

Kernel KernelWithWeights(const PrepareContext& context, Multiplication multiply) {
  const bool is_float32 = context.input(0).type() == kFloat32;
  const NodeWeights right = is_float32 ? DenseWeightsOf(context) : NodeWeights();
  return {.run = [=](KernelContext& run) { multiply(run, right); }, .note = right.note};
}

}  // namespace

Kernel MakeMatMul(PrepareContext& context) {
  Multiplication multiply = nullptr;
  Dispatch<kOnnxMatMulTypes>(context.input(0).type(), [&]<class T> { multiply = MatMul<T>; });
  return KernelWithWeights(context, multiply);
}

Kernel MakeTransposedMatMul(PrepareContext& context) {
  Multiplication multiply = nullptr;
  Dispatch<kLoweredTransposedMatMulTypes>(context.input(0).type(),
                                          [&]<class T> { multiply = MatMul<T>; });
  return KernelWithWeights(context, multiply);
}

Kernel MakeGemm(PrepareContext& context) {
  Multiplication multiply = nullptr;
  Dispatch<kOnnxGemmTypes>(context.input(0).type(), [&]<class T> { multiply = Gemm<T>; });
  return KernelWithWeights(context, multiply);
}

}  // namespace tenon::cpu
