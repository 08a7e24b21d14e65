// Choosing the blocks of a pruned layer, from a model of the products' times.

#pragma once

#include <cstdint>

#include "providers/cpu/matmul/sparse_tile.h"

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

}  // namespace tenon::cpu
