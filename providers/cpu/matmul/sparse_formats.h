// From one form of a sparse matrix to another.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tenon/provider.hpp"

namespace tenon::cpu {

// 1x1, 1x4, 4x1, or a square of 4, 8 or 16.
struct BlockShape {
  friend bool operator==(BlockShape, BlockShape) = default;
  int64_t size() const { return rows * columns; }

  int64_t rows = 1;
  int64_t columns = 1;
};

// Block CSR. Blocks are row-major, and may reach past the edges.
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
