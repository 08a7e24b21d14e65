#include "providers/cpu/matmul/pruned_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>

#include "providers/cpu/matmul/half_weights.h"
#include "providers/cpu/matmul/rounded_weights.h"
#include "providers/cpu/matmul/sparse_formats.h"
#include "providers/cpu/matmul/sparse_product.h"

namespace tenon::cpu {
namespace {

// Samples a few weights, so that loading a dense model need not count all its zeros. Of the
// matrices that are half zeros, this test misses about one in 100,000.
bool MayBeHalfZeros(TensorView weights) {
  constexpr int64_t kSamples = 64;
  const size_t size = weights.type() == kFloat32 ? 4 : 2;
  int64_t non_zeros = 0;
  for (uint64_t i = 1; i <= kSamples; ++i) {
    const uint64_t index = (i * 0x9e3779b97f4a7c15 >> 16) % weights.count();
    uint32_t bits = 0;
    std::memcpy(&bits, static_cast<const char*>(weights.data()) + index * size, size);
    non_zeros += bits << (33 - 8 * size) != 0 ? 1 : 0;  // A zero may have either sign.
  }
  return non_zeros <= kSamples * 3 / 4;
}

// Returns the weights as a sparse matrix of `rows` rows, in the orientation in which they are
// stored. Returns nothing unless at least half of them are zeros. A config for a reduced build
// names the sparse kernels by the same threshold.
std::optional<OwnedSparse> NonZeros(const PrepareContext& context, int64_t rows) {
  const TensorView weights = context.input(1);
  const int64_t columns = weights.count() / rows;
  if (!weights.is_sparse() && !MayBeHalfZeros(ElementsOf(weights))) return {};
  if (weights.is_narrow()) context.Constant<float>(1);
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

// Estimates the speedup of a plan over the dense product that the session would use.
struct Advantage {
  double operator()(int64_t rows) const { return plan.Gain(rows) / dense_speed; }
  // The margin of 15% allows for processors that differ from the one that the cost model was fitted
  // on.
  bool Pays(int64_t rows) const { return (*this)(rows) > 1.15; }

  SparsePlan plan;
  double dense_speed;  // Relative to float32.
};

// The sparse kernels run their vectors along the rows of A, so they have no panels. They may lose
// on a few rows. If a run can have so few, `dense` has the same weights in a dense format.
class PrunedWeights final : public Weights {
 public:
  PrunedWeights(const Advantage& advantage, const SparseMatrix& matrix, SharedWeights dense)
      : Weights(advantage.plan.isa, matrix.columns, matrix.rows,
                dense ? dense->staging() : Staging()),
        advantage_(advantage),
        matrix_(matrix),
        dense_(std::move(dense)) {}

  bool HasPanels(int64_t rows) const override { return dense_ && !advantage_.Pays(rows); }

  void MultiplyAll(const Context& context, int64_t count,
                   absl::FunctionRef<Product(int64_t)> product) const override {
    if (count == 0) return;
    if (HasPanels(product(0).rows)) return dense_->MultiplyAll(context, count, product);
    MultiplySparse(context, count, [&](int64_t index) {
      const Product own = product(index);
      return SparseProduct{.s = matrix_,
                           .count = own.rows,
                           .x = own.a,
                           .x_stride = own.a_stride,
                           .y = own.c,
                           .y_stride = own.c_stride,
                           .transposed = true,
                           .x_starts = own.row_starts,
                           .epilogue = own.epilogue,
                           .zeros_count = true};
    });
  }

  void Stage(const float* pieces, int64_t stride, int64_t count, float* staged,
             int64_t staged_stride) const override {
    dense_->Stage(pieces, stride, count, staged, staged_stride);
  }
  int64_t BufferSize(int64_t rows) const override { return dense_->BufferSize(rows); }
  void MultiplyPanel(const Product& product, const PanelTask& task) const override {
    dense_->MultiplyPanel(product, task);
  }

 private:
  Advantage advantage_;
  SparseMatrix matrix_;
  SharedWeights dense_;
};

}  // namespace

ChosenWeights PackIfPruned(const PrepareContext& context, const DenseSource& source) {
  const TensorView input = context.input(1);
  const int64_t count = input.count();
  const auto stay_dense = [&](const std::string& share) {
    const SharedWeights dense = PackDense(Packer(context), source);
    const std::string format = dense->note();
    return ChosenWeights{
        dense, Text(input.name(), ": ", share, "dense", format.empty() ? "" : ", ", format)};
  };
  const int64_t outputs = source.piece.columns;
  const bool outputs_first = source.piece.column_stride == source.piece.depth;
  std::optional<OwnedSparse> found = NonZeros(context, outputs_first ? outputs : count / outputs);
  if (!found) return stay_dense("under 50% zeros, ");
  if (!outputs_first) found = Transposed(found->view());

  const bool is_fixed = source.rows != DenseSource::kUnknownRows;
  const int64_t rows = is_fixed ? source.rows : kTypicalRows;
  constexpr double kInt16Speed = 1.8;
  const Advantage advantage = {PlanSparse(SettingsOf(context), found->view(), rows),
                               RoundsToInt16(context) ? kInt16Speed : 1};
  const std::string share =
      Text(100 - (200 * std::ssize(found->values) / count + 1) / 2, "% zeros, ");
  if (!advantage.Pays(rows)) return stay_dense(share);
  const auto loses = [&](int64_t few) { return advantage(few) < 0.95; };
  const bool needs_dense =
      !is_fixed && std::ranges::any_of(std::views::iota(int64_t{1}, kTypicalRows), loses);

  const BlockShape block = advantage.plan.block;
  if (block.size() > 1) found = InBlocks(found->view(), block);
  const std::string layout =
      Text(outputs_first ? "rows" : "columns", Dims{block.rows, block.columns});
  const SparseMatrix matrix = {found->rows,
                               found->columns,
                               block,
                               StorePacked(context, layout + " offsets", found->offsets),
                               StorePacked(context, layout + " indices", found->indices),
                               StorePacked(context, layout, found->values)};
  const SharedWeights dense = needs_dense ? PackDense(Packer(context), source) : nullptr;
  const int64_t tenths = std::lround(10 * advantage(rows));
  return {std::make_shared<PrunedWeights>(advantage, matrix, dense),
          Text(input.name(), ": ", share, "blocks of ", block.rows, "x", block.columns, ", about ",
               tenths / 10, ".", tenths % 10, " times as fast on ", rows, " rows",
               needs_dense ? "; dense on a few" : "")};
}

}  // namespace tenon::cpu
