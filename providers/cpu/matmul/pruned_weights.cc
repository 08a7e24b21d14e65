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

// What the zeros of a matrix of weights have led to. A saved plan keeps this, but not the zeros.
struct Pruning {
  int64_t percent_zeros = -1;  // Or -1 if that is under half.
  int64_t block_rows = 0;      // These are 0 if the weights stay dense.
  int64_t block_columns = 0;
  int64_t blocks = 0;
  int64_t needs_dense = 0;  // Whether a run may have so few rows that the dense product is faster.
  int64_t offsets = 0;      // The lengths of the sparse matrix's three arrays.
  int64_t indices = 0;
  int64_t values = 0;
};

bool AreOutputsFirst(const DenseSource& source) {
  return source.piece.column_stride == source.piece.depth;
}

int64_t ExpectedRows(const DenseSource& source) {
  return source.rows != DenseSource::kUnknownRows ? source.rows : kTypicalRows;
}

Advantage AdvantageOf(const Context& context, const SparsePlan& plan) {
  constexpr double kInt16Speed = 1.8;
  return {plan, RoundsToInt16(context) ? kInt16Speed : 1};
}

// If the sparse kernels pay, `sparse` receives the weights in their blocks.
Pruning ExamineZeros(const PrepareContext& context, const DenseSource& source,
                     std::optional<OwnedSparse>& sparse) {
  const int64_t count = context.input(1).count();
  const int64_t outputs = source.piece.columns;
  sparse = NonZeros(context, AreOutputsFirst(source) ? outputs : count / outputs);
  if (!sparse) return {};
  if (!AreOutputsFirst(source)) sparse = Transposed(sparse->view());

  const int64_t percent = 100 - (200 * std::ssize(sparse->values) / count + 1) / 2;
  const SparsePlan plan = PlanSparse(SettingsOf(context), sparse->view(), ExpectedRows(source));
  const Advantage advantage = AdvantageOf(context, plan);
  if (!advantage.Pays(ExpectedRows(source))) return {percent};
  const auto loses = [&](int64_t few) { return advantage(few) < 0.95; };
  const bool needs_dense = source.rows == DenseSource::kUnknownRows &&
                           std::ranges::any_of(std::views::iota(int64_t{1}, kTypicalRows), loses);
  if (plan.block.size() > 1) sparse = InBlocks(sparse->view(), plan.block);
  return {percent,
          plan.block.rows,
          plan.block.columns,
          plan.blocks,
          needs_dense ? 1 : 0,
          std::ssize(sparse->offsets),
          std::ssize(sparse->indices),
          std::ssize(sparse->values)};
}

}  // namespace

ChosenWeights PackIfPruned(const PrepareContext& context, const DenseSource& source) {
  const TensorView input = context.input(1);
  const int64_t outputs = source.piece.columns;
  const char* order = AreOutputsFirst(source) ? "rows" : "columns";
  std::optional<OwnedSparse> sparse;
  const Pruning pruning = context.Remember(1, Text("zeros in ", order, Dims{outputs, source.rows}),
                                           [&] { return ExamineZeros(context, source, sparse); });
  const std::string share =
      pruning.percent_zeros < 0 ? "under 50% zeros, " : Text(pruning.percent_zeros, "% zeros, ");
  if (pruning.block_rows == 0) {
    const SharedWeights dense = PackDense(Packer(context), source);
    const std::string format = dense->note();
    return {dense, Text(input.name(), ": ", share, "dense", format.empty() ? "" : ", ", format)};
  }

  const BlockShape block = {static_cast<int>(pruning.block_rows),
                            static_cast<int>(pruning.block_columns)};
  // The memory is fresh only if the zeros have just been examined.
  const auto store = [&]<class T>(const char* part, int64_t count,
                                  std::vector<T> OwnedSparse::* array) {
    return context.Pack<T>(1, Text(order, Dims{block.rows, block.columns}, part), count + 1,
                           [&](T* kept) { std::ranges::copy(sparse.value().*array, kept); });
  };
  const SparseMatrix matrix = {outputs,
                               source.piece.depth,
                               block,
                               store(" offsets", pruning.offsets, &OwnedSparse::offsets),
                               store(" indices", pruning.indices, &OwnedSparse::indices),
                               store(" values", pruning.values, &OwnedSparse::values)};
  const Advantage advantage = AdvantageOf(context, {IsaOf(context), CachesOf(context), outputs,
                                                    source.piece.depth, block, pruning.blocks});
  const int64_t rows = ExpectedRows(source);
  const bool needs_dense = pruning.needs_dense != 0;
  const SharedWeights dense = needs_dense ? PackDense(Packer(context), source) : nullptr;
  const int64_t tenths = std::lround(10 * advantage(rows));
  return {std::make_shared<PrunedWeights>(advantage, matrix, dense),
          Text(input.name(), ": ", share, "blocks of ", block.rows, "x", block.columns, ", about ",
               tenths / 10, ".", tenths % 10, " times as fast on ", rows, " rows",
               needs_dense ? "; dense on a few" : "")};
}

}  // namespace tenon::cpu
