#include "providers/cpu/matmul/gemm.h"

#include <algorithm>
#include <cstring>

#include "providers/cpu/matmul/panel_tasks.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/transpose.h"

namespace tenon::cpu {

void PackPanel(Isa isa, const Matrix& source, int64_t panel, float* packed, int64_t first_row,
               int64_t packed_depth) {
  const PanelLayout layout = PanelLayoutOf(isa);
  const int64_t first_column = panel * layout.width;
  const int64_t columns = std::min(layout.width, source.columns - first_column);
  const int64_t width = layout.padded(columns);
  const Matrix part = source.Advanced(first_column * source.column_stride);
  float* target = packed + first_column * packed_depth + first_row * width;
  if (width != columns) std::fill_n(target, source.depth * width, 0.0F);
  if (source.column_stride != 1 && source.depth_stride == 1) {
    return TransposeWords(part.data, source.column_stride, target, width, source.depth, columns);
  }
  for (int64_t k = 0; k < source.depth; ++k, target += width) {
    const Matrix row = part.Advanced(k * source.depth_stride);
    if (source.column_stride == 1) {
      std::memcpy(target, row.data, columns * sizeof(float));
      continue;
    }
    for (int64_t j = 0; j < columns; ++j) {
      std::memcpy(target + j, row.Advanced(j * source.column_stride).data, sizeof(float));
    }
  }
}

void Pack(Isa isa, const Matrix& source, float* packed) {
  const int64_t panels = PanelLayoutOf(isa).count(source.columns);
  for (int64_t panel = 0; panel < panels; ++panel) {
    PackPanel(isa, source, panel, packed, 0, source.depth);
  }
}

void Multiply(Isa isa, const Product& product) {
  const int64_t panels = PanelLayoutOf(isa).count(product.columns);
  for (int64_t panel = 0; panel < panels; ++panel) {
    MultiplyPanel(isa, product, panel, 0, product.rows);
  }
}

void PackAll(const Context& context, int64_t count, absl::FunctionRef<Matrix(int64_t)> source,
             float* packed) {
  if (count == 0) return;
  const Isa isa = IsaOf(context);
  const PanelLayout layout = PanelLayoutOf(isa);
  const Matrix first = source(0);
  const int64_t panels = layout.count(first.columns);
  const int64_t size = PackedSize(isa, first.depth, first.columns);
  ParallelItems(context, count * panels, first.depth * layout.width, [&](int64_t item) {
    const int64_t index = item / panels;
    PackPanel(isa, source(index), item % panels, packed + index * size, 0, first.depth);
  });
}

void MultiplyAll(const Context& context, int64_t count,
                 absl::FunctionRef<Product(int64_t)> product) {
  if (count == 0) return;
  const Isa isa = IsaOf(context);
  const Product first = product(0);
  ForEachPanel(context, {count, first.rows, first.columns, first.depth},
               [&](int64_t index, int64_t panel, int64_t begin, int64_t end) {
                 MultiplyPanel(isa, count == 1 ? first : product(index), panel, begin, end);
               });
}

}  // namespace tenon::cpu
