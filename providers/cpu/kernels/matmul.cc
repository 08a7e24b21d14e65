// MatMul, Gemm, and the lowered MatMul with an epilogue.

#include <array>

#include "providers/cpu/compute/epilogue.h"
#include "providers/cpu/compute/gemm.h"
#include "providers/cpu/compute/strided.h"
#include "providers/cpu/kernels.h"

namespace tenon::cpu {
namespace {

// Input 1: one matrix, a stack of them, or a vector that stands for one column.
class RightOperand {
 public:
  // A constant is packed now, and anything else in each run.
  RightOperand(const PrepareContext& context, bool transposed) : transposed_(transposed) {
    if (!context.IsConstant(1) || context.input(1).rank() == 0) return;
    packed_ = context.Pack<float>(1, transposed ? "transposed matrix" : "matrix", Size(context),
                                  [&](float* packed) { PackInto(context, packed); });
  }

  Matrix First(const Context& context) const {
    const TensorView tensor = context.input(1);
    const int64_t last = tensor.shape().back();
    if (tensor.rank() == 1) return {tensor.data(), last, 1, 1, 1};
    const int64_t other = tensor.shape()[tensor.rank() - 2];
    return transposed_ ? Matrix{tensor.data(), last, other, 1, last}
                       : Matrix{tensor.data(), other, last, last, 1};
  }

  // The product of dense rows with the first matrix.
  Product Times(const KernelContext& context, const float* a, int64_t rows, float* c) const {
    const Matrix matrix = First(context);
    float* staged = packed_ == nullptr ? context.Scratch<float>(Size(context)) : nullptr;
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
};

void MultiplyOne(const Context& context, const Product& product) {
  MultiplyAll(context, 1, [&](int64_t) { return product; });
}

void MatMul(const KernelContext& context, const RightOperand& right) {
  const Shape a = context.input(0).shape();
  const Shape b_batch = BatchAxes(context.input(1).shape());
  Product first = right.Times(context, context.Input<float>(0).data(),
                              ElementCount(a.first(a.size() - 1)), context.Output<float>(0).data());
  if (ElementCount(b_batch) == 1) return MultiplyOne(context, first);

  const Dims batch = Broadcast(BatchAxes(a), b_batch);
  const Dims a_strides = BroadcastStrides(BatchAxes(a), batch.size());
  const Dims b_strides = BroadcastStrides(b_batch, batch.size());
  const int64_t b_size = PackedSize(IsaOf(context), first.depth, first.columns);
  first.rows = a.size() > 1 ? a[a.size() - 2] : 1;
  MultiplyAll(context, ElementCount(batch), [&](int64_t i) {
    Product product = first;
    product.a += OffsetOf(i, batch, a_strides) * first.rows * first.depth;
    product.b += OffsetOf(i, batch, b_strides) * b_size;
    product.c += i * first.rows * first.columns;
    return product;
  });
}

void Gemm(const KernelContext& context, const RightOperand& right) {
  const Attributes attributes = context.attributes();
  const TensorView output = context.output(0);
  const float* a = context.Input<float>(0).data();
  if (attributes.Flag("transA")) {
    auto* moved = context.Scratch<float>(context.input(0).count());
    Transpose(context, context.input(0).shape(), Dims{1, 0}, sizeof(float), a, moved);
    a = moved;
  }
  MultiplyOne(context, right.Times(context, a, output.shape()[0], context.Output<float>(0).data()));

  constexpr float kZero = 0;
  const float alpha = attributes.Float("alpha", 1);
  const float beta = attributes.Float("beta", 1);
  const bool adds = context.input(2) && beta != 0;
  if (!adds && alpha == 1) return;
  const Strided addend =
      adds ? Strided::Broadcast(context.input(2), 2) : Strided::Floats(&kZero, {0, 0});
  ForEachRow(context, output.shape(), std::array{Strided::Dense(output), addend},
             [&](const Row& row) {
               auto* y = row.at<float>(0);
               for (int64_t i = 0; i < row.count; ++i) {
                 y[i] = alpha * y[i] + beta * row.at<float>(1)[i * row.steps[1]];
               }
             });
}

void Linear(const KernelContext& context, const RightOperand& right, const Activation& activation) {
  Dims shape = context.input(0).shape();
  shape.back() = right.First(context).columns;
  ProduceWithEpilogue(context, shape, activation, /*can_add=*/true,
                      [&](float* output, const Epilogue& epilogue) {
                        Product product = right.Times(context, context.Input<float>(0).data(),
                                                      ElementCount(shape) / shape.back(), output);
                        product.epilogue = epilogue;
                        MultiplyOne(context, product);
                      });
}

}  // namespace

Kernel MakeMatMul(PrepareContext& context) {
  const RightOperand right(context, /*transposed=*/false);
  return {[=](KernelContext& run) { MatMul(run, right); }};
}

Kernel MakeGemm(PrepareContext& context) {
  const RightOperand right(context, context.attributes().Flag("transB"));
  return {[=](KernelContext& run) { Gemm(run, right); }};
}

Kernel MakeLinear(PrepareContext& context) {
  const RightOperand right(context, context.attributes().Flag("transB"));
  const Activation activation = EpilogueActivation(context);
  return {.run = [=](KernelContext& run) { Linear(run, right, activation); },
          .in_place = 1U << kResidualInput};
}

}  // namespace tenon::cpu
