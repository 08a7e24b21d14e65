// Reads and checks the sparsity pattern that a sparse operator gets as its inputs.

#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "providers/cpu/matmul/sparse_formats.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

inline int64_t IndexAt(TensorView indices, int64_t i) {
  return indices.type() == kInt32 ? static_cast<const int32_t*>(indices.data())[i]
                                  : static_cast<const int64_t*>(indices.data())[i];
}

// A pattern in block compressed sparse row form. Input `first` has the indices, and the next input
// has the offsets.
class Pattern {
 public:
  Pattern(const KernelContext& context, size_t first, int64_t rows, int64_t columns)
      : context_(context), indices_(context.input(first)), offsets_(context.input(first + 1)) {
    const int64_t side = context.attributes().Int("block");
    sizes_ = {rows, columns, {side, side}};
    Require(indices_.count() < INT32_MAX && std::max(rows, columns) <= 1 << 30,
            "a sparse matrix is limited to 2^30 rows and columns, and 2^31 blocks");
    const int64_t count = sizes_.block_rows();
    Require(offsets_.count() == count + 1, "expected ", count + 1, " offsets for ", rows,
            " rows in blocks of ", side, ", but found ", offsets_.count());
    Require(IndexAt(offsets_, 0) == 0 && IndexAt(offsets_, count) == indices_.count(),
            "the offsets should run from 0 to ", indices_.count(), ", but run from ",
            IndexAt(offsets_, 0), " to ", IndexAt(offsets_, count));
  }
  // Reads the pattern of a matrix whose values, indices, offsets and shape are the first four
  // inputs.
  explicit Pattern(const KernelContext& context)
      : Pattern(context, 1, context.Input<int64_t>(3)[0], context.Input<int64_t>(3)[1]) {}

  // Returns a matrix that has only its sizes set, without offsets, indices or values.
  const SparseMatrix& sizes() const { return sizes_; }
  int64_t index(int64_t block) const { return IndexAt(indices_, block); }

  // Checks a row of blocks, and returns its first block and the one after its last.
  std::pair<int64_t, int64_t> Row(int64_t row) const {
    const int64_t begin = IndexAt(offsets_, row);
    const int64_t end = IndexAt(offsets_, row + 1);
    Require(0 <= begin && begin <= end && end <= indices_.count(),
            "the offsets are out of order at ", row, ": ", begin, " and ", end, ", with ",
            indices_.count(), " indices");
    const int64_t limit = sizes_.block_columns();
    for (int64_t e = begin; e < end; ++e) {
      Require(index(e) >= 0 && index(e) < limit, "index ", e, " is ", index(e),
              ", which is out of range for ", limit, " columns of blocks");
    }
    return {begin, end};
  }

  // Checks every row, and returns the matrix with these values.
  SparseMatrix Whole(const float* values) const {
    for (int64_t row = 0; row < sizes_.block_rows(); ++row) Row(row);
    return {sizes_.rows,        sizes_.columns,     sizes_.block,
            Narrowed(offsets_), Narrowed(indices_), values};
  }

 private:
  const int32_t* Narrowed(TensorView numbers) const {
    if (numbers.type() == kInt32) return numbers.As<const int32_t>().data();
    auto* copy = context_.Scratch<int32_t>(numbers.count());
    std::ranges::copy(numbers.As<const int64_t>(), copy);
    return copy;
  }

  const KernelContext& context_;
  TensorView indices_;
  TensorView offsets_;
  SparseMatrix sizes_;
};

}  // namespace tenon::cpu
