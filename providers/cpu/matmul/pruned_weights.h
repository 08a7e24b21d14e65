// Constant weights that are mostly zeros. They are stored as a block-sparse matrix if a cost model
// expects that to be faster than the dense product.

#pragma once

#include <cstdint>
#include <string>

#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/dense_weights.h"
#include "providers/cpu/matmul/sparse_formats.h"

namespace tenon::cpu {

// The block shape that was chosen for one matrix of weights.
struct SparsePlan {
  // Estimates the speedup over the dense product, for an input of this many rows.
  double Gain(int64_t rows) const;

  Isa isa;
  Caches caches;
  int64_t outputs;
  int64_t depth;
  BlockShape block;
  int64_t blocks;
};

// Chooses the block shape that should be fastest for an input of `rows` rows. `weights` has blocks
// of 1x1, and a row for each output. Plans are cached by the sparsity pattern, the sizes and the
// instruction set.
SparsePlan PlanSparse(const Settings& settings, const SparseMatrix& weights, int64_t rows);

// A reduced build has the sparse kernels only if its config names tenon.SparseMatMul.
inline constexpr bool kSkipsZeros = kTenonSparseMatMulTypes != TypeSet{};

// Packed weights, with the reason for their format.
struct ChosenWeights {
  SharedWeights weights;
  std::string note;
};

// `source` must be one matrix of one piece, which is all of input 1.
ChosenWeights PackIfPruned(const PrepareContext& context, const DenseSource& source);

// Packs constant weights in the best of all formats, dense or sparse.
inline ChosenWeights PackConstant(const PrepareContext& context, const DenseSource& source) {
  if (kSkipsZeros && SettingsOf(context).sparse && source.count == 1 && source.pieces == 1 &&
      context.input(1).rank() >= 2 && context.input(1).count() > 0) {
    return PackIfPruned(context, source);
  }
  const SharedWeights weights = PackDense(Packer(context), source);
  return {weights, NoteOf(context, *weights)};
}

}  // namespace tenon::cpu
