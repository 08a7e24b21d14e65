// The constant matrix of a layer, without its zeros if that is faster.

#pragma once

#include <cstdint>
#include <string>

#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul/gemm_panel.h"
#include "providers/cpu/matmul/sparse_formats.h"

namespace tenon::cpu {

struct SparsePlan {
  // How many times as fast as the dense product it should be, for an input of this many rows.
  double Gain(int64_t rows) const;

  Isa isa;
  int64_t outputs;
  int64_t depth;
  BlockShape block;
  int64_t blocks;
};

// `weights` has single elements, and a row for each output. The plan is remembered by the pattern,
// the sizes and the instruction set.
SparsePlan PlanSparse(Isa isa, const SparseMatrix& weights, int64_t rows);

// A reduced build drops all of this unless its config names that operator.
inline constexpr bool kSkipsZeros = kTenonSparseMatMulTypes != TypeSet{};

class PrunedWeights {
 public:
  PrunedWeights() = default;

  // Input 1 is a constant with this many outputs, which are on its first axis or else its last.
  static PrunedWeights Of(const PrepareContext& context, int64_t outputs, bool outputs_first) {
    PrunedWeights weights;
    if (kSkipsZeros && SettingsOf(context).sparse) weights.Prepare(context, outputs, outputs_first);
    return weights;
  }

  // Whether the dense product serves some number of rows that may occur.
  bool needs_dense() const { return needs_dense_; }
  bool Serves(int64_t rows) const {
    return kSkipsZeros && matrix_.offsets != nullptr && (!needs_dense_ || Pays(rows));
  }
  // Ignores the product's B, and takes no runs.
  void Multiply(const Context& context, const Product& product) const;

  const std::string& note() const { return note_; }

 private:
  void Prepare(const PrepareContext& context, int64_t outputs, bool outputs_first);
  bool Pays(int64_t rows) const;

  SparsePlan plan_{};
  SparseMatrix matrix_;
  bool needs_dense_ = true;
  std::string note_;
};

// Makes input 1 dense, if the model stores it otherwise.
inline void RequireDenseWeights(const PrepareContext& context) {
  if (context.input(1).is_sparse()) context.Constant<float>(1);
}

}  // namespace tenon::cpu
