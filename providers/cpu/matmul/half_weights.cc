#include "providers/cpu/matmul/half_weights.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "providers/cpu/common/halves.h"
#include "providers/cpu/common/parallel.h"
#include "providers/cpu/common/strided.h"

namespace tenon::cpu {
namespace {

// Up to this many rows, each tile widens the weights again in its registers. With more, it is
// faster to widen a panel once.
constexpr int64_t kRowsInRegisters = 4 * kTileRows;

// Widens `count` halves that lie `stride` elements apart.
void WidenStrided(Isa isa, ElementType type, const void* first, int64_t stride, int64_t count,
                  float* target) {
  if (stride == 1) return WidenHalves(isa, type, first, count, target);
  constexpr int64_t kChunk = 64;
  for (int64_t start = 0; start < count; start += kChunk) {
    uint16_t gathered[kChunk];
    const int64_t taken = std::min(kChunk, count - start);
    for (int64_t i = 0; i < taken; ++i) {
      std::memcpy(&gathered[i], static_cast<const char*>(first) + 2 * (start + i) * stride, 2);
    }
    WidenHalves(isa, type, gathered, taken, target + start);
  }
}

}  // namespace

ElementType StorageTypeOf(const PrepareContext& context, size_t input) {
  constexpr int64_t kLeastElements = 4096;
  if (context.input(input).count() < kLeastElements) return kFloat32;
  return context.Remember(input, "storage type", [&] {
    const TensorView elements = ElementsOf(context.input(input));
    std::atomic<uint64_t> exact = kHalves.bits;
    ParallelRanges(context, elements.count(), 1, [&](int64_t begin, int64_t end) {
      TypeSet candidates;
      candidates.bits = exact;
      const void* first =
          static_cast<const char*>(elements.data()) + begin * SizeOf(elements.type());
      exact &= ExactHalves(IsaOf(context), candidates, elements.type(), first, end - begin).bits;
    });
    // Widening bfloat16 is only a shift, on every instruction set.
    return exact == 0 ? kFloat32 : exact == TypeSet{kFloat16}.bits ? kFloat16 : kBfloat16;
  });
}

void PackWidenedPanel(Isa isa, const Matrix& source, int64_t panel, float* target) {
  const PanelLayout layout = PanelLayoutOf(isa);
  const int64_t columns = layout.columns_in(panel, source.columns);
  const int64_t width = layout.padded(columns);
  const Matrix part = source.Advanced(panel * layout.width * source.column_stride);
  if (width != columns) std::fill_n(target, source.depth * width, 0.0F);
  if (source.depth_stride != 1) {
    for (int64_t k = 0; k < source.depth; ++k) {
      WidenStrided(isa, source.type, part.Advanced(k * source.depth_stride).data,
                   source.column_stride, columns, target + k * width);
    }
    return;
  }
  // The columns are contiguous, so a tile of them is widened and then transposed.
  constexpr int64_t kTileColumns = 16;
  constexpr int64_t kTileDepth = 64;
  for (int64_t k = 0; k < source.depth; k += kTileDepth) {
    const int64_t rows = std::min(kTileDepth, source.depth - k);
    for (int64_t first = 0; first < columns; first += kTileColumns) {
      float tile[kTileColumns][kTileDepth];
      const int64_t count = std::min(kTileColumns, columns - first);
      for (int64_t j = 0; j < count; ++j) {
        const void* column = part.Advanced((first + j) * source.column_stride + k).data;
        WidenHalves(isa, source.type, column, rows, tile[j]);
      }
      TransposeWords(tile, kTileDepth, target + k * width + first, width, rows, count);
    }
  }
}

int64_t HalfWeights::BufferSize(int64_t rows) const {
  const bool are_all_full = layout_.padded(columns()) % layout_.width == 0;
  return rows <= kRowsInRegisters && are_all_full ? 0 : ExpansionSize(isa(), depth());
}

void HalfWeights::MultiplyPanel(const Product& product, const PanelTask& task) const {
  const uint16_t* panel =
      packed_ + (product.matrix * layout_.padded(columns()) + task.panel * layout_.width) * depth();
  const int64_t width = layout_.width_of(task.panel, columns());
  if (task.end - task.begin <= kRowsInRegisters && width == layout_.width) {
    return MultiplyHalfPanel(isa(), product, task, type_, panel);
  }
  const auto widen = [&](int64_t first_row, int64_t rows, float* target) {
    WidenHalves(isa(), type_, panel + first_row * width, rows * width, target);
  };
  MultiplyEncodedPanel(isa(), product, task, {panel, 2 * width, widen});
}

void HalfWeights::ReadColumn(int64_t column, float* target) const {
  const int64_t panel = column / layout_.width;
  WidenStrided(isa(), type_, packed_ + panel * layout_.width * depth() + column % layout_.width,
               layout_.width_of(panel, columns()), depth(), target);
}

}  // namespace tenon::cpu
