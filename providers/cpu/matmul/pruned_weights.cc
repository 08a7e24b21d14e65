#include "providers/cpu/matmul/pruned_weights.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>

#include "providers/cpu/matmul/sparse_formats.h"
#include "providers/cpu/matmul/sparse_product.h"

namespace tenon::cpu {
namespace {

// The number of rows to plan for if the shape is not known before the run.
constexpr int64_t kTypicalRows = 128;

// Samples a few weights, so that loading a dense model need not count all its zeros. Of the
// matrices that are half zeros, this test misses about one in 100,000.
bool MayBeHalfZeros(TensorView weights) {
  constexpr int64_t kSamples = 64;
  int64_t non_zeros = 0;
  for (uint64_t i = 1; i <= kSamples; ++i) {
    const uint64_t index = (i * 0x9e3779b97f4a7c15 >> 16) % weights.count();
    non_zeros += CountNonZeros(static_cast<const char*>(weights.data()) + index * sizeof(float), 1);
  }
  return non_zeros <= kSamples * 3 / 4;
}

// Returns the weights as a sparse matrix of `rows` rows, in the orientation in which they are
// stored. Returns nothing unless at least half of them are zeros. A config for a reduced build
// names the sparse kernels by the same threshold.
std::optional<OwnedSparse> NonZeros(TensorView weights, int64_t rows) {
  const int64_t columns = weights.count() / rows;
  if (!weights.is_sparse() && !MayBeHalfZeros(weights)) return {};
  const int64_t count = weights.is_sparse() ? weights.item(0).count()
                                            : CountNonZeros(weights.data(), weights.count());
  if (2 * count > weights.count() || count >= INT32_MAX || std::max(rows, columns) > 1 << 24) {
    return {};
  }
  if (!weights.is_sparse()) return FromDense(weights.data(), rows, columns, count);
  return FromPositions(weights.item(0).As<const float>(), weights.item(1).As<const int64_t>(), rows,
                       columns);
}

template <class T>
const T* StorePacked(const PrepareContext& context, const std::string& layout,
                     const std::vector<T>& items) {
  return context.Pack<T>(1, layout, std::ssize(items) + 1,
                         [&](T* kept) { std::ranges::copy(items, kept); });
}

}  // namespace

void PrunedWeights::Prepare(const PrepareContext& context, int64_t outputs, bool outputs_first) {
  const TensorView weights = context.input(1);
  if (weights.count() == 0) return;
  note_ = Text(weights.name(), ": under 50% zeros, dense");
  std::optional<OwnedSparse> found =
      NonZeros(weights, outputs_first ? outputs : weights.count() / outputs);
  if (!found) return;
  if (!outputs_first) found = Transposed(found->view());

  const TensorView result = context.output(0);
  const bool is_fixed = result.has_rank() && std::ranges::all_of(result.shape(), IsKnown);
  const int64_t rows = is_fixed ? std::max<int64_t>(result.count() / outputs, 1) : kTypicalRows;
  plan_ = PlanSparse(IsaOf(context), found->view(), rows);
  note_ = Text(weights.name(), ": ",
               100 - (200 * std::ssize(found->values) / weights.count() + 1) / 2, "% zeros, ");
  if (!Pays(rows)) {
    note_ += "dense";
    return;
  }
  const auto loses = [&](int64_t few) { return plan_.Gain(few) < 0.95; };
  needs_dense_ =
      !is_fixed && std::ranges::any_of(std::views::iota(int64_t{1}, kTypicalRows), loses);
  const auto [height, width] = plan_.block;
  const int64_t tenths = std::lround(10 * plan_.Gain(rows));
  note_ += Text("blocks of ", height, "x", width, ", about ", tenths / 10, ".", tenths % 10,
                " times as fast on ", rows, " rows", needs_dense_ ? "; dense on a few" : "");

  if (plan_.block.size() > 1) found = InBlocks(found->view(), plan_.block);
  const std::string layout = Text(outputs_first ? "rows" : "columns", Dims{height, width});
  matrix_ = {found->rows,
             found->columns,
             plan_.block,
             StorePacked(context, layout + " offsets", found->offsets),
             StorePacked(context, layout + " indices", found->indices),
             StorePacked(context, layout, found->values)};
}

// The margin of 15% allows for processors that differ from the one that the cost model was fitted
// on.
bool PrunedWeights::Pays(int64_t rows) const { return plan_.Gain(rows) > 1.15; }

void PrunedWeights::Multiply(const Context& context, const Product& product) const {
  MultiplySparse(context, 1, [&](int64_t) {
    return SparseProduct{.s = matrix_,
                         .count = product.rows,
                         .x = product.a,
                         .x_stride = product.a_stride,
                         .y = product.c,
                         .y_stride = product.c_stride,
                         .transposed = true,
                         .x_starts = product.row_starts,
                         .epilogue = product.epilogue,
                         .zeros_count = true};
  });
}

}  // namespace tenon::cpu
