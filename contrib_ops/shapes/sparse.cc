// The operators on matrices in block CSR. docs/sparse.md defines them.

#include <utility>

#include "core/schema/shape_rule.h"

namespace tenon::core {
namespace {

// The axes of the values after those of the stack: the blocks, and for squares their two sides.
Dims StoredShape(const ShapeContext& context, size_t indices) {
  const int64_t block = context.attributes().Int("block");
  Require(block == 1 || block == 4 || block == 8 || block == 16,
          "block must be 1, 4, 8 or 16, not ", block);
  RequireRank(context, indices, 1);
  RequireRank(context, indices + 1, 1);
  const int64_t count = context.shape(indices)[0];
  return block == 1 ? Dims{count} : Dims{count, block, block};
}

// The stack's axes, the rows and the columns of the matrix in the first four inputs.
Dims SparseShape(const ShapeContext& context) {
  const Dims stored = StoredShape(context, 1);
  const Shape values = context.shape(0);
  Require(values.size() >= stored.size() && MayEqual(values.last(stored.size()), stored),
          "the shape of the values, ", values, ", should end in ", stored);
  RequireShape(context, 3, Dims{2});
  const Dims size = context.ShapeOperand(3).value_or(Dims{kUnknown, kUnknown});
  for (const int64_t side : size) {
    Require((!context.running() && !IsKnown(side)) || (side >= 0 && side <= 1 << 30),
            "a sparse matrix has from 0 to 2^30 rows and columns, not ", size);
  }
  Dims shape = values.first(values.size() - stored.size());
  shape.append(size);
  return shape;
}

Dims Oriented(const ShapeContext& context, Dims shape, std::string_view transposes) {
  Require(shape.size() >= 2, "expected a matrix, but found shape ", shape);
  if (context.attributes().Flag(transposes)) std::swap(shape[shape.size() - 2], shape.back());
  return shape;
}

Dims ProductShape(Shape a, Shape b) {
  Require(b.size() >= 2 && MayEqual(a.back(), b[b.size() - 2]), "cannot multiply ", a, " by ", b);
  Dims shape = Broadcast(BatchAxes(a), BatchAxes(b));
  shape.append(Dims{a[a.size() - 2], b.back()});
  return shape;
}

Dims GatheredShape(const ShapeContext& context) {
  const Dims table = SparseShape(context);
  Require(table.size() == 2, "the table should be one matrix, but has shape ", table);
  Dims shape = context.shape(4);
  shape.push_back(table[1]);
  return shape;
}

}  // namespace

void SparseMatMulShape(ShapeContext& context) {
  context.SetShape(
      0, ProductShape(Oriented(context, SparseShape(context), "transA"), context.shape(4)));
}

void SampledMatMulShape(ShapeContext& context) {
  const Dims product = ProductShape(Oriented(context, context.shape(0), "transA"),
                                    Oriented(context, context.shape(1), "transB"));
  Dims shape = BatchAxes(product);
  shape.append(StoredShape(context, 2));
  context.SetShape(0, shape);
}

void SparseSoftmaxShape(ShapeContext& context) {
  SparseShape(context);
  context.SetShape(0, context.shape(0));
}

void SparseSoftmaxGradShape(ShapeContext& context) {
  RequireShape(context, 4, context.shape(0));
  SparseSoftmaxShape(context);
}

void SparseGatherShape(ShapeContext& context) { context.SetShape(0, GatheredShape(context)); }

void SparseUpdateRowsShape(ShapeContext& context) {
  RequireShape(context, 5, GatheredShape(context));
  RequireOneValue(context, 6);
  context.SetShape(0, context.shape(0));
}

}  // namespace tenon::core
