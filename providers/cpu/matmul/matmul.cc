// MatMul and Gemm, the lowered MatMul with its epilogue, and the lowered MatMuls, which is a group
// of such products that share their left operand.

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "providers/cpu/common/numbers.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/epilogue.h"
#include "providers/cpu/matmul/gemm.h"
#include "providers/cpu/matmul/pruned_weights.h"
#include "providers/cpu/matmul/right_matrix.h"
#include "providers/cpu/matmul/stacks.h"

namespace tenon::cpu {
namespace {

Matrix FirstMatrix(TensorView tensor, bool transposed) {
  const int64_t last = tensor.shape().back();
  if (tensor.rank() == 1) return {tensor.data(), last, 1, 1, 1};
  const int64_t other = tensor.shape()[tensor.rank() - 2];
  return transposed ? Matrix{tensor.data(), last, other, 1, last}
                    : Matrix{tensor.data(), other, last, last, 1};
}

// The operand B, which is input 1: one matrix, a batch of matrices, or a vector that stands for one
// column.
class RightOperand {
 public:
  // Packs B now if it is a constant. Otherwise Times packs it in each run.
  RightOperand(const PrepareContext& context, bool transposed) : transposed_(transposed) {
    if (!context.IsConstant(1) || context.input(1).rank() == 0) return;
    if (context.input(1).rank() == 2) {
      pruned_ = PrunedWeights::Of(context, First(context).columns, transposed);
    }
    if (!pruned_.needs_dense()) return;
    RequireDenseWeights(context);
    packed_ = context.Pack<float>(1, transposed ? "transposed matrix" : "matrix", Size(context),
                                  [&](float* packed) { PackInto(context, packed); });
  }

  const PrunedWeights& pruned() const { return pruned_; }
  Matrix First(const Context& context) const { return FirstMatrix(context.input(1), transposed_); }

  // Describes the product of the contiguous rows `a` with the first matrix of B.
  Product Times(const KernelContext& context, const float* a, int64_t rows, float* c) const {
    const Matrix matrix = First(context);
    float* staged = packed_ == nullptr && pruned_.needs_dense()
                        ? context.Scratch<float>(Size(context))
                        : nullptr;
    if (staged != nullptr) PackInto(context, staged);
    return {.rows = rows,
            .columns = matrix.columns,
            .depth = matrix.depth,
            .a = a,
            .a_stride = matrix.depth,
            .b = staged != nullptr ? staged : packed_,
            .c = c,
            .c_stride = matrix.columns};
  }

  void Multiply(const Context& context, const Product& product) const {
    if (pruned_.Serves(product.rows)) return pruned_.Multiply(context, product);
    MultiplyAll(context, 1, [&](int64_t) { return product; });
  }

 private:
  static int64_t Count(const Context& context) {
    return ElementCount(BatchAxes(context.input(1).shape()));
  }

  int64_t Size(const Context& context) const {
    const Matrix matrix = First(context);
    return Count(context) * PackedSize(IsaOf(context), matrix.depth, matrix.columns);
  }

  void PackInto(const Context& context, float* packed) const {
    const Matrix first = First(context);
    PackAll(
        context, Count(context),
        [&](int64_t i) { return first.Advanced(i * first.depth * first.columns); }, packed);
  }

  bool transposed_;
  const float* packed_ = nullptr;
  PrunedWeights pruned_;
};

void MatMul(const KernelContext& context, const RightOperand& right) {
  const Stacks stacks(context.input(0).shape(), context.input(1).shape());
  const Product first = right.Times(context, context.Input<float>(0).data(), stacks.rows,
                                    context.Output<float>(0).data());
  if (stacks.count() == 1) return right.Multiply(context, first);
  const int64_t b_size = PackedSize(IsaOf(context), first.depth, first.columns);
  MultiplyAll(context, stacks.count(), [&](int64_t i) {
    Product product = first;
    product.a += stacks.left(i) * first.rows * first.depth;
    product.b += stacks.right(i) * b_size;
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
  const Matrix b = FirstMatrix(context.input(1), context.attributes().Flag("transB"));
  Gemm<T>(context, [&](const T* a, int64_t rows, T* y) {
    RightMatrix<T>(IsaOf(context), b, nullptr)
        .Multiply(&context, rows, {a, b.depth}, {y, b.columns});
  });
}

constexpr TypeSet kPlain = {kFloat64, kInt32, kInt64, kUint32, kUint64};

void Linear(const KernelContext& context, const RightOperand& right, const Activation& activation) {
  Dims shape = context.input(0).shape();
  shape.back() = right.First(context).columns;
  ProduceWithEpilogue(context, shape, activation, /*can_add=*/true, context.Output<float>(0).data(),
                      [&](float* output, const Epilogue& epilogue) {
                        Product product = right.Times(context, context.Input<float>(0).data(),
                                                      ElementCount(shape) / shape.back(), output);
                        product.epilogue = epilogue;
                        right.Multiply(context, product);
                      });
}

struct Sibling {
  RightOperand right;
  Activation activation;
};

// Computes several products of one input. The panels of all dense products are divided among the
// threads as if they belonged to one matrix. Pruned products run separately.
void MultiplySiblings(const KernelContext& context, std::span<const Sibling> siblings) {
  const PanelLayout layout = PanelLayoutOf(IsaOf(context));
  const Shape shape = context.input(0).shape();
  const int64_t rows = ElementCount(shape.first(shape.size() - 1));
  auto* const products = context.Scratch<Product>(std::ssize(siblings));
  Product* next = products;
  int64_t panels = 0;
  for (size_t i = 0; i < siblings.size(); ++i) {
    const KernelContext part(context, context.body(i));
    const auto& [right, activation] = siblings[i];
    *next = right.Times(part, part.Input<float>(0).data(), rows, part.Output<float>(0).data());
    next->epilogue = {.bias = part.Input<float>(kBiasInput).data(), .activation = activation};
    if (right.pruned().Serves(rows)) {
      right.Multiply(context, *next);
    } else {
      panels += layout.count(next++->columns);
    }
  }
  ForEachPanel(context, {1, rows, panels * layout.width, shape.back()},
               [&](int64_t, int64_t panel, int64_t begin, int64_t end) {
                 const Product* product = products;
                 while (panel >= layout.count(product->columns)) {
                   panel -= layout.count(product++->columns);
                 }
                 MultiplyPanel(IsaOf(context), *product, panel, begin, end);
               });
}

}  // namespace

Kernel MakeMatMul(PrepareContext& context) {
  if (context.input(0).type() != kFloat32) {
    return KernelByType<kOnnxMatMulTypes & kPlain>(context, []<class T> { return PlainMatMul<T>; });
  }
  const RightOperand right(context, /*transposed=*/false);
  return {.run = [=](KernelContext& run) { MatMul(run, right); }, .note = right.pruned().note()};
}

Kernel MakeGemm(PrepareContext& context) {
  if (context.input(0).type() != kFloat32) {
    return KernelByType<kOnnxGemmTypes & kPlain>(context, []<class T> { return PlainGemm<T>; });
  }
  const RightOperand right(context, context.attributes().Flag("transB"));
  const auto multiply = [=](KernelContext& run) {
    Gemm<float>(run, [&](const float* a, int64_t rows, float* y) {
      right.Multiply(run, right.Times(run, a, rows, y));
    });
  };
  return {.run = multiply, .note = right.pruned().note()};
}

Kernel MakeLinear(PrepareContext& context) {
  const RightOperand right(context, context.attributes().Flag("transB"));
  const Activation activation = EpilogueActivation(context);
  return {.run = [=](KernelContext& run) { Linear(run, right, activation); },
          .in_place = {1U << kResidualInput},
          .note = right.pruned().note()};
}

Kernel MakeMatMuls(PrepareContext& context) {
  std::vector<Sibling> siblings;
  std::string note;
  for (size_t i = 0; i < context.body_count(); ++i) {
    const PrepareContext part(context, context.body(i));
    siblings.push_back(
        {RightOperand(part, part.attributes().Flag("transB")), EpilogueActivation(part)});
    const std::string& own = siblings.back().right.pruned().note();
    note += own.empty() || note.empty() ? own : "\n" + own;
  }
  return {.run = [siblings](KernelContext& run) { MultiplySiblings(run, siblings); }, .note = note};
}

}  // namespace tenon::cpu
