// Constant weights that are mostly zeros. They are stored as a block-sparse matrix if a cost model
// expects that to be faster than the dense product.

#pragma once

#include <cstdint>
#include <string>

#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/gemm_panel.h"
#include "providers/cpu/matmul/sparse_formats.h"

namespace tenon::cpu {

// The block shape that was chosen for one matrix of weights.
struct SparsePlan {
  // Estimates the speedup over the dense product, for an input of this many rows.
  double Gain(int64_t rows) const;

  Isa isa;
  int64_t outputs;
  int64_t depth;
  BlockShape block;
  int64_t blocks;
};

// Chooses the block shape that should be fastest for an input of `rows` rows. `weights` has blocks
// of 1x1, and a row for each output. Plans are cached by the sparsity pattern, the sizes and the
// instruction set.
SparsePlan PlanSparse(Isa isa, const SparseMatrix& weights, int64_t rows);

// A reduced build has the sparse kernels only if its config names tenon.SparseMatMul.
inline constexpr bool kSkipsZeros = kTenonSparseMatMulTypes != TypeSet{};

class PrunedWeights {
 public:
  PrunedWeights() = default;

  // Examines input 1, a constant with `outputs` output features. They lie along its first axis if
  // `outputs_first`, and otherwise along its last.
  static PrunedWeights Of(const PrepareContext& context, int64_t outputs, bool outputs_first) {
    PrunedWeights weights;
    if (kSkipsZeros && SettingsOf(context).sparse) weights.Prepare(context, outputs, outputs_first);
    return weights;
  }

  // Whether the dense weights are still needed, for some number of rows that a run may have.
  bool needs_dense() const { return needs_dense_; }
  // Whether Multiply should compute a product of this many rows.
  bool Serves(int64_t rows) const {
    return kSkipsZeros && matrix_.offsets != nullptr && (!needs_dense_ || Pays(rows));
  }
  // Computes `product` with the sparse weights in place of its B. The product must have no `runs`.
  void Multiply(const Context& context, const Product& product) const;

  // Describes the choice, for the node's diagnostics.
  const std::string& note() const { return note_; }

 private:
  void Prepare(const PrepareContext& context, int64_t outputs, bool outputs_first);
  bool Pays(int64_t rows) const;

  SparsePlan plan_{};
  SparseMatrix matrix_;
  bool needs_dense_ = true;
  std::string note_;
};

// Has the host expand input 1 to a dense tensor, if the model stores it as a sparse one.
inline void RequireDenseWeights(const PrepareContext& context) {
  if (context.input(1).is_sparse()) context.Constant<float>(1);
}

}  // namespace tenon::cpu
