#include "providers/cpu/quantize/decoded_weights.h"

#include <algorithm>

#include "providers/cpu/common/strided.h"

namespace tenon::cpu {

void DecodedWeights::MultiplyPanel(const Product& product, const PanelTask& task) const {
  const PanelLayout layout = PanelLayoutOf(isa());
  const int64_t first_column = task.panel * layout.width;
  const int64_t count = layout.columns_in(task.panel, columns());
  const int64_t width = layout.padded(count);
  const int64_t start = product.matrix * depth() * columns();
  const auto decode = [&](int64_t first_row, int64_t rows, float* target) {
    if (count != width) std::fill_n(target, rows * width, 0.0F);
    if (!is_transposed_) {
      for (int64_t k = 0; k < rows; ++k) {
        decode_(start + (first_row + k) * columns() + first_column, count, target + k * width);
      }
      return;
    }
    float* lines = task.buffer + ExpansionSize(isa(), depth());
    for (int64_t j = 0; j < count; ++j) {
      decode_(start + (first_column + j) * depth() + first_row, rows, lines + j * rows);
    }
    TransposeWords(lines, rows, target, width, rows, count);
  };
  MultiplyEncodedPanel(isa(), product, task, {task.buffer, 0, decode});
}

}  // namespace tenon::cpu
