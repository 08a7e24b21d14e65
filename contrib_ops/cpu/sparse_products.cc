// tenon.SparseMatMul, which multiplies a sparse matrix by a dense one, and tenon.SampledMatMul,
// which computes only those blocks of a dense product that a pattern names (SDDMM).

#include <algorithm>

#include "contrib_ops/cpu/pattern.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/gemm.h"
#include "providers/cpu/matmul/row_products.h"
#include "providers/cpu/matmul/sparse_formats.h"
#include "providers/cpu/matmul/sparse_product.h"

namespace tenon::cpu {
namespace {

// Returns which matrix of a batch with the axes `stack` is broadcast to matrix `index` of the
// result.
int64_t MatrixOf(int64_t index, Shape stack, Shape result) {
  return OffsetOf(index, result, BroadcastStrides(stack, result.size()));
}

Shape StackOf(TensorView values, BlockShape block) {
  return values.shape().first(values.rank() - (block.size() == 1 ? 1 : 3));
}

void SparseMatMul(const KernelContext& context) {
  SparseMatrix s = Pattern(context).Whole(context.Input<float>(0).data());
  const Shape stack = StackOf(context.input(0), s.block);
  const bool transposes = context.attributes().Flag("transA");
  const OwnedSparse transposed = transposes ? Transposed(s, ElementCount(stack)) : OwnedSparse{};
  if (transposes) s = transposed.view();
  const Shape dense = context.input(4).shape();
  const Shape result = BatchAxes(context.output(0).shape());
  const int64_t count = dense.back();
  MultiplySparse(context, ElementCount(result), [&](int64_t i) {
    SparseMatrix own = s;
    own.values += MatrixOf(i, stack, result) * s.blocks() * s.block.size();
    const float* x =
        context.Input<float>(4).data() + MatrixOf(i, BatchAxes(dense), result) * s.columns * count;
    return SparseProduct{
        own, count, x, count, context.Output<float>(0).data() + i * s.rows * count, count};
  });
}

// A batch of dense matrices, transposed if necessary so that the summed axis is the last.
struct Factor {
  Factor(const KernelContext& context, size_t index, bool transposes)
      : data(context.Input<float>(index).data()), stack(BatchAxes(context.input(index).shape())) {
    const Shape matrix = context.input(index).shape().last(2);
    rows = matrix[transposes ? 1 : 0];
    depth = matrix[transposes ? 0 : 1];
    if (!transposes || context.input(index).count() == 0) return;
    auto* moved = context.Scratch<float>(context.input(index).count());
    TransposeMatrices(context, ElementCount(stack), depth, rows, data, moved);
    data = moved;
  }

  const float* Row(int64_t matrix, int64_t row) const {
    return data + (matrix * rows + row) * depth;
  }

  const float* data;
  Shape stack;
  int64_t rows;
  int64_t depth;
};

// Packs each column of blocks once. Each square block of the result is then a small dense product.
const float* PackBlockColumns(const Context& context, const Factor& b, int64_t side) {
  const int64_t size = PackedSize(IsaOf(context), b.depth, side);
  const int64_t blocks = CeilDiv(b.rows, side);
  auto* packed = context.Scratch<float>(ElementCount(b.stack) * blocks * size);
  ParallelItems(context, ElementCount(b.stack) * blocks, size, [&](int64_t item) {
    const int64_t first = item % blocks * side;
    Pack(IsaOf(context),
         {b.Row(item / blocks, first), b.depth, std::min(side, b.rows - first), 1, b.depth},
         packed + item * size);
  });
  return packed;
}

void SampledMatMul(const KernelContext& context) {
  const Isa isa = IsaOf(context);
  const Factor a(context, 0, context.attributes().Flag("transA"));
  const Factor b(context, 1, !context.attributes().Flag("transB"));
  const SparseMatrix s = Pattern(context, 2, a.rows, b.rows).Whole(nullptr);
  const int64_t side = s.block.rows;
  const float* packed = side > 1 ? PackBlockColumns(context, b, side) : nullptr;
  const Shape result = StackOf(context.output(0), s.block);
  ParallelRanges(
      context, ElementCount(result) * s.blocks(), side * (a.depth + side),
      [&](int64_t item, int64_t end) {
        while (item < end) {
          const int64_t matrix = item / s.blocks();
          const int64_t left = MatrixOf(matrix, a.stack, result);
          const int64_t right = MatrixOf(matrix, b.stack, result);
          int64_t e = item % s.blocks();
          const int64_t row =
              std::upper_bound(s.offsets, s.offsets + s.block_rows(), e) - s.offsets - 1;
          for (; item < end && e < s.offsets[row + 1]; ++e, ++item) {
            float* c = context.Output<float>(0).data() + item * side * side;
            if (side == 1) {
              *c = DotProduct(isa, a.Row(left, row), b.Row(right, s.indices[e]), a.depth);
              continue;
            }
            std::fill_n(c, side * side, 0.0F);
            const int64_t block = right * s.block_columns() + s.indices[e];
            FloatWeights(isa, a.depth, side, packed + block * PackedSize(isa, a.depth, side))
                .MultiplyHere({.rows = std::min(side, a.rows - row * side),
                               .columns = std::min(side, b.rows - s.indices[e] * side),
                               .depth = a.depth,
                               .a = a.Row(left, row * side),
                               .a_stride = a.depth,
                               .c = c,
                               .c_stride = side});
          }
        }
      });
}

}  // namespace

Kernel MakeSparseMatMul(PrepareContext& /*context*/) { return {SparseMatMul}; }
Kernel MakeSampledMatMul(PrepareContext& /*context*/) { return {SampledMatMul}; }

}  // namespace tenon::cpu
