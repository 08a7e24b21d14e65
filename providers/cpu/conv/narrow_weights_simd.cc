#include "providers/cpu/conv/narrow_weights.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "providers/cpu/conv/narrow_weights_simd.cc"
#include "hwy/foreach_target.h"
// Once for each target:
#include "providers/cpu/common/vectors-inl.h"
#include "providers/cpu/matmul/gemm_panel.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kMostColumns = 4;

// Returns the dot products of kLanes / kColumns rows of A with kColumns columns, row by row.
template <int kColumns>
Vector DotTile(const float* const* rows, std::span<const int64_t> runs, int64_t length,
               const float* weights) {
  const int64_t depth = std::ssize(runs) * length;
  Vector sums[kLanes];
  TENON_UNROLL
  for (Vector& sum : sums) sum = Splat(0);
  for (const int64_t start : runs) {
    ForEachVector(length, [&](int64_t k, auto lanes) TENON_INLINE_LAMBDA {
      Vector columns[kColumns];
      TENON_UNROLL
      for (int j = 0; j < kColumns; ++j) columns[j] = lanes.Load(weights + j * depth + k);
      TENON_UNROLL
      for (int i = 0; i < kLanes / kColumns; ++i) {
        const Vector a = lanes.Load(rows[i] + start + k);
        TENON_UNROLL
        for (int j = 0; j < kColumns; ++j) {
          sums[i * kColumns + j] = hn::MulAdd(a, columns[j], sums[i * kColumns + j]);
        }
      }
    });
    weights += length;
  }
  return SumEach(sums);
}

// Computes `columns` columns of the task's rows, from the column `first` on.
void MultiplyColumns(const Product& product, const PanelTask& task, const float* weights,
                     int64_t first, int64_t columns) {
  static constexpr std::array kTiles = {DotTile<1>, DotTile<2>, DotTile<3>, DotTile<4>};
  static constexpr int64_t kOneRun[] = {0};
  const std::span<const int64_t> runs = product.runs.empty() ? kOneRun : product.runs;
  const int64_t length = product.depth / std::ssize(runs);
  const int64_t height = kLanes / columns;
  const Epilogue epilogue = product.epilogue;
  const Vector low = Splat(epilogue.activation.low);
  const Vector high = Splat(epilogue.activation.high);
  HWY_ALIGN float values[kLanes] = {};
  for (int64_t i = 0; epilogue.bias != nullptr && i < height; ++i) {
    std::copy_n(epilogue.bias + first, columns, values + i * columns);
  }
  const Vector bias = Whole::Load(values);
  for (int64_t row = task.begin; row < task.end; row += height) {
    const int64_t count = std::min(height, task.end - row);
    const float* rows[kLanes];
    for (int64_t i = 0; i < height; ++i) rows[i] = product.row(row + std::min(i, count - 1));
    Whole::Store(hn::Add(kTiles[columns - 1](rows, runs, length, weights), bias), values);
    const int64_t joined = product.c_stride == columns ? count : 1;
    const Partial lanes = {static_cast<size_t>(joined * columns)};
    for (int64_t i = 0; i < count; i += joined) {
      const int64_t element = (row + i) * product.c_stride + first;
      Vector sum = lanes.Load(values + i * columns);
      if (epilogue.residual != nullptr) sum = hn::Add(sum, lanes.Load(epilogue.residual + element));
      lanes.Store(Bound(sum, low, high), product.c + element);
    }
  }
}

void MultiplyNarrow(const Product& product, const PanelTask& task, const float* weights) {
  const int64_t step = CeilDiv(product.columns, CeilDiv(product.columns, kMostColumns));
  for (int64_t first = 0; first < product.columns; first += step) {
    MultiplyColumns(product, task, weights + first * product.depth, first,
                    std::min(step, product.columns - first));
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

// Both costs count the vector operations for one row. Adding up the lanes of a result takes about
// four.
bool NarrowWeights::Pays(Isa isa, int64_t depth, int64_t runs, int64_t columns) {
  const int64_t lanes = PanelLayoutOf(isa).lanes;
  return depth > 0 && columns > 0 && 2 * columns <= lanes &&
         columns * (runs * CeilDiv(depth / runs, lanes) + 4) < depth + 4;
}

void NarrowWeights::MultiplyPanel(const Product& product, const PanelTask& task) const {
  TENON_DISPATCH(isa(), MultiplyNarrow)(product, task,
                                        packed_ + product.matrix * columns() * depth());
  if (!product.epilogue.activation.needs_pass()) return;
  float* c = product.c + task.begin * product.c_stride;
  const int64_t rows = task.end - task.begin;
  const int64_t joined = product.c_stride == columns() ? rows : 1;
  Activate(isa(), product.epilogue.activation, c, c, joined * columns(), rows / joined,
           product.c_stride);
}

}  // namespace tenon::cpu
#endif
