// The operators that take a sparse matrix row by row: softmax, its gradient, gathering and
// updating.

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "contrib_ops/cpu/pattern.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/normalize/normalize_rows.h"

namespace tenon::cpu {
namespace {

// Calls `visit(place, column, count)` for each block's piece of one row. The piece is `count`
// values from index `place` on, and starts at `column`. Columns from `columns` on are left out.
template <class Visit>
void ForEachPiece(const Pattern& pattern, int64_t row, int64_t columns, const Visit& visit) {
  const int64_t side = pattern.sizes().block.rows;
  const auto [begin, end] = pattern.Row(row / side);
  for (int64_t e = begin; e < end; ++e) {
    const int64_t column = pattern.index(e) * side;
    if (column < columns) {
      visit((e * side + row % side) * side, column, std::min(side, columns - column));
    }
  }
}

// Calls `transform(x, y)` for each row. x has the row's stored values in input 0, and y has those
// in input 4, if the node has one. The changed x is written to the output. Values past the matrix's
// edges, or above the diagonal if the node is causal, become zero.
template <class Transform>
void TransformRows(const KernelContext& context, const Transform& transform) {
  const Pattern pattern(context);
  const SparseMatrix s = pattern.Whole(nullptr);
  const bool is_causal = context.attributes().Flag("causal");
  const int64_t size = s.blocks() * s.block.size();
  const float* inputs[] = {context.Input<float>(0).data(), context.Input<float>(4).data()};
  const std::span<float> output = context.Output<float>(0);
  std::ranges::fill(output, 0.0F);
  ParallelRanges(
      context, std::ssize(output) / size * s.rows, 4 * CeilDiv(size, s.rows),
      [&](int64_t begin, int64_t end) {
        std::vector<float> rows[2];
        for (int64_t item = begin; item < end; ++item) {
          const int64_t start = item / s.rows * size;
          const int64_t row = item % s.rows;
          const int64_t columns = is_causal ? std::min(row + 1, s.columns) : s.columns;
          for (const size_t i : {0, 1}) {
            rows[i].clear();
            if (inputs[i] == nullptr) continue;
            ForEachPiece(pattern, row, columns, [&](int64_t place, int64_t, int64_t count) {
              rows[i].insert(rows[i].end(), inputs[i] + start + place,
                             inputs[i] + start + place + count);
            });
          }
          if (rows[0].empty()) continue;
          transform(rows[0], rows[1]);
          const float* next = rows[0].data();
          ForEachPiece(pattern, row, columns, [&](int64_t place, int64_t, int64_t count) {
            std::copy_n(std::exchange(next, next + count), count, &output[start + place]);
          });
        }
      });
}

void SparseSoftmax(const KernelContext& context) {
  TransformRows(context, [&](std::span<float> row, std::span<const float>) {
    SoftmaxRow(IsaOf(context), row.data(), row.data(), std::ssize(row));
  });
}

void SparseSoftmaxGrad(const KernelContext& context) {
  TransformRows(context, [](std::span<float> y, std::span<const float> gradient) {
    const auto mean =
        static_cast<float>(std::inner_product(y.begin(), y.end(), gradient.begin(), 0.0));
    for (size_t i = 0; i < y.size(); ++i) y[i] *= gradient[i] - mean;
  });
}

// Returns the row that element i of input 4 selects. The table may be huge, so its pattern is
// checked only in the rows that are used.
int64_t ChosenRow(const KernelContext& context, const Pattern& table, int64_t i) {
  const int64_t rows = table.sizes().rows;
  const int64_t row = IndexAt(context.input(4), i);
  Require(row >= -rows && row < rows, "the row ", row, " is out of range for a table of ", rows);
  return row < 0 ? row + rows : row;
}

void SparseGather(const KernelContext& context) {
  const Pattern table(context);
  const int64_t columns = table.sizes().columns;
  const float* values = context.Input<float>(0).data();
  ParallelItems(context, context.input(4).count(), columns, [&](int64_t i) {
    float* target = context.Output<float>(0).data() + i * columns;
    std::fill_n(target, columns, 0.0F);
    ForEachPiece(table, ChosenRow(context, table, i), columns,
                 [&](int64_t place, int64_t column, int64_t count) {
                   for (int64_t j = 0; j < count; ++j) target[column + j] += values[place + j];
                 });
  });
}

// Runs on one thread, since the same row may be updated twice.
void SparseUpdateRows(const KernelContext& context) {
  const Pattern table(context);
  const int64_t columns = table.sizes().columns;
  const float scale = context.Input<float>(6)[0];
  float* values = context.Output<float>(0).data();
  if (values != context.input(0).data()) std::ranges::copy(context.Input<float>(0), values);
  for (int64_t i = 0; i < context.input(4).count(); ++i) {
    const float* update = context.Input<float>(5).data() + i * columns;
    ForEachPiece(table, ChosenRow(context, table, i), columns,
                 [&](int64_t place, int64_t column, int64_t count) {
                   for (int64_t j = 0; j < count; ++j) {
                     values[place + j] += scale * update[column + j];
                   }
                 });
  }
}

}  // namespace

Kernel MakeSparseSoftmax(PrepareContext& /*context*/) { return {SparseSoftmax}; }
Kernel MakeSparseSoftmaxGrad(PrepareContext& /*context*/) { return {SparseSoftmaxGrad}; }
Kernel MakeSparseGather(PrepareContext& /*context*/) { return {SparseGather}; }
Kernel MakeSparseUpdateRows(PrepareContext& /*context*/) { return {SparseUpdateRows, {1U << 0}}; }

}  // namespace tenon::cpu
