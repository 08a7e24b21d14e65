// Block-sparse matrices, and conversions between their forms.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tenon/provider.hpp"

namespace tenon::cpu {

// The kernels support blocks of 1x1, 1x4, 4x1, 4x4, 8x8 and 16x16.
struct BlockShape {
  friend bool operator==(BlockShape, BlockShape) = default;
  int64_t size() const { return rows * columns; }

  int64_t rows = 1;
  int64_t columns = 1;
};

// A view of a matrix in block compressed sparse row (BSR) form. Row r of blocks consists of the
// blocks from offsets[r] up to offsets[r + 1], and `indices` has the block column of each. A
// block's values are row-major, and a block may reach past the matrix's edges.
struct SparseMatrix {
  int64_t block_rows() const { return CeilDiv(rows, block.rows); }
  int64_t block_columns() const { return CeilDiv(columns, block.columns); }
  int64_t blocks() const { return offsets[block_rows()]; }

  int64_t rows = 0;
  int64_t columns = 0;
  BlockShape block{};
  const int32_t* offsets = nullptr;
  const int32_t* indices = nullptr;
  const float* values = nullptr;
};

// A SparseMatrix that owns its arrays.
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

// For these two, `dense` is a row-major matrix of float32, and may be unaligned.
int64_t CountNonZeros(const void* dense, int64_t count);
OwnedSparse FromDense(const void* dense, int64_t rows, int64_t columns, int64_t non_zeros);
// `positions` has the row-major index of each value, in ascending order.
OwnedSparse FromPositions(std::span<const float> values, std::span<const int64_t> positions,
                          int64_t rows, int64_t columns);

// Transposes `count` matrices with square blocks. They share the pattern of `s`, and their values
// follow one another.
OwnedSparse Transposed(const SparseMatrix& s, int64_t count = 1);

// These two regroup a matrix with blocks of 1x1 into larger blocks, and keep each block that has a
// stored element. CountBlocks only counts those blocks.
int64_t CountBlocks(const SparseMatrix& s, BlockShape block);
OwnedSparse InBlocks(const SparseMatrix& s, BlockShape block);

}  // namespace tenon::cpu
