// The cost model that chooses a block shape for pruned weights.

#include "providers/cpu/matmul/pruned_weights.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <string_view>

#include "providers/cpu/matmul/gemm_panel.h"
#include "providers/cpu/matmul/sparse_formats.h"
#include "providers/cpu/matmul/sparse_product.h"

namespace tenon::cpu {
namespace {

// The cost of the sparse kernel for one block shape. The unit of time is one vector multiply-add at
// the processor's peak rate. The numbers are fitted to the table that `tools/dev bench-sparse`
// prints.
struct KernelCost {
  BlockShape block;
  // The cost of one stored value is `narrow` for an input of up to eight rows. For more rows it is
  // `per_tile` for each tile or `per_vector` for each vector of rows, whichever total is larger.
  double narrow;
  double per_tile;
  double per_vector;
  // The cost, for each output and tile, of leaving a loop of unpredictable length.
  double per_output;
};

constexpr KernelCost kKernelCosts[] = {{{1, 1}, 2.1, 3.8, 2.7, 32}, {{1, 4}, 2.0, 3.0, 2.6, 30},
                                       {{4, 1}, 1.9, 2.0, 1.35, 8}, {{4, 4}, 1.9, 2.0, 1.3, 8},
                                       {{8, 8}, 1.9, 2.0, 1.28, 7}, {{16, 16}, 1.9, 2.0, 1.26, 6}};
constexpr double kTransposing = 14;  // The cost of transposing one vector of input or output.

double DenseTime(const SparsePlan& plan, int64_t rows) {
  const bool is_cached = plan.depth * plan.outputs <= plan.caches.level2 * 25 / 32;
  const PanelLayout layout = PanelLayoutOf(plan.isa);
  const auto vectors = static_cast<double>(plan.depth * CeilDiv(plan.outputs, layout.lanes));
  const double reading = (is_cached ? 0.14 : 0.28) * static_cast<double>(layout.lanes);
  return vectors * std::max(static_cast<double>(rows), reading);
}

double SparseTime(const SparsePlan& plan, int64_t rows) {
  const KernelCost& cost = *std::ranges::find(kKernelCosts, plan.block, &KernelCost::block);
  const auto vectors = static_cast<double>(CeilDiv(rows, PanelLayoutOf(plan.isa).lanes));
  const auto tiles = static_cast<double>(SparseTileCount(plan.isa, plan.caches, plan.depth, rows));
  const double per_value =
      rows <= 8 ? cost.narrow : std::max(cost.per_tile * tiles, cost.per_vector * vectors);
  return static_cast<double>(plan.blocks * plan.block.size()) * per_value +
         static_cast<double>(plan.outputs) * cost.per_output * tiles +
         static_cast<double>(plan.outputs + plan.depth) * kTransposing * vectors;
}

SparsePlan SearchPlan(const Settings& settings, const SparseMatrix& weights, int64_t rows) {
  SparsePlan best = {settings.isa, settings.caches, weights.rows, weights.columns,
                     {},           weights.blocks()};
  for (const KernelCost& kernel : std::span(kKernelCosts).subspan(1)) {
    const SparsePlan plan = {settings.isa,    settings.caches, weights.rows,
                             weights.columns, kernel.block,    CountBlocks(weights, kernel.block)};
    if (SparseTime(plan, rows) < SparseTime(best, rows)) best = plan;
  }
  return best;
}

int64_t Hash(const int32_t* numbers, int64_t count) {
  const std::string_view bytes(reinterpret_cast<const char*>(numbers), count * sizeof(int32_t));
  return static_cast<int64_t>(std::hash<std::string_view>()(bytes));
}

}  // namespace

double SparsePlan::Gain(int64_t rows) const {
  return DenseTime(*this, rows) / SparseTime(*this, rows);
}

// A hash collision is harmless, since any block shape gives the right result, only more slowly.
SparsePlan PlanSparse(const Settings& settings, const SparseMatrix& weights, int64_t rows) {
  constexpr size_t kMostPlans = 4096;
  static std::mutex mutex;
  static std::map<std::array<int64_t, 6>, SparsePlan> plans;
  const std::array key = {static_cast<int64_t>(settings.isa),
                          rows,
                          weights.rows,
                          weights.columns,
                          Hash(weights.offsets, weights.rows + 1),
                          Hash(weights.indices, weights.blocks())};
  std::unique_lock lock(mutex);
  if (const auto known = plans.find(key); known != plans.end()) return known->second;
  lock.unlock();
  const SparsePlan plan = SearchPlan(settings, weights, rows);
  lock.lock();
  if (plans.size() == kMostPlans) plans.clear();
  return plans[key] = plan;
}

}  // namespace tenon::cpu
