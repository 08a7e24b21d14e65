// From one form of a sparse matrix to another.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "providers/cpu/matmul/sparse_tile.h"

namespace tenon::cpu {

struct OwnedSparse {
  SparseMatrix view() const {
    return {rows, columns, block, offsets.data(), indices.data(), values.data()};
  }

  int64_t rows;
  int64_t columns;
  BlockShape block{};
  std::vector<int32_t> offsets{};
  std::vector<int32_t> indices{};
  std::vector<float> values{};
};

// A dense matrix is row-major, and may be unaligned.
int64_t CountNonZeros(const void* dense, int64_t count);
OwnedSparse FromDense(const void* dense, int64_t rows, int64_t columns, int64_t non_zeros);
// The positions rise, in row-major order.
OwnedSparse FromPositions(std::span<const float> values, std::span<const int64_t> positions,
                          int64_t rows, int64_t columns);

// For square blocks. A stack of `count` matrices has one pattern, and their values in turn.
OwnedSparse Transposed(const SparseMatrix& s, int64_t count = 1);

// For a matrix of single elements: the blocks that hold any.
int64_t CountBlocks(const SparseMatrix& s, BlockShape block);
OwnedSparse InBlocks(const SparseMatrix& s, BlockShape block);

}  // namespace tenon::cpu
