#include "providers/cpu/matmul/gemm.h"

#include <algorithm>
#include <cstring>

#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"

namespace tenon::cpu {

void PackPanel(Isa isa, const Matrix& source, int64_t panel, float* target) {
  const PanelLayout layout = PanelLayoutOf(isa);
  const int64_t columns = layout.columns_in(panel, source.columns);
  const int64_t width = layout.padded(columns);
  const Matrix part = source.Advanced(panel * layout.width * source.column_stride);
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
  const PanelLayout layout = PanelLayoutOf(isa);
  for (int64_t panel = 0; panel < layout.count(source.columns); ++panel) {
    PackPanel(isa, source, panel, packed + panel * layout.width * source.depth);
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
    const int64_t panel = item % panels;
    PackPanel(isa, source(index), panel,
              packed + index * size + panel * layout.width * first.depth);
  });
}

void FloatWeights::MultiplyPanel(const Product& product, const PanelTask& task) const {
  const int64_t matrix_start = product.matrix == 0 ? 0 : product.matrix * layout_.padded(columns());
  cpu::MultiplyPanel(isa(), product, task,
                     packed_ + (matrix_start + task.panel * layout_.width) * depth());
}

void FloatWeights::ReadColumn(int64_t column, float* target) const {
  const int64_t panel = column / layout_.width;
  const int64_t width = layout_.width_of(panel, columns());
  const float* first = packed_ + panel * layout_.width * depth() + column % layout_.width;
  for (int64_t k = 0; k < depth(); ++k) target[k] = first[k * width];
}

}  // namespace tenon::cpu
