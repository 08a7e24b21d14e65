// A block-sparse matrix times a few vectors' width of a dense one, which is first copied to a tile.

#pragma once

#include <cstdint>

#include "providers/cpu/settings.h"
#include "providers/cpu/elementwise/activate.h"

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

// Y = S X, where X and Y have `count` columns. Vectors run along those.
struct SparseProduct {
  SparseMatrix s;
  int64_t count;
  const float* x;
  int64_t x_stride;
  float* y;
  int64_t y_stride;
  // X and Y are stored transposed, as a layer's are. Only then do the fields below apply.
  bool transposed = false;
  const int64_t* x_starts = nullptr;  // In place of `x_stride`.
  Epilogue epilogue{};
  // S stands for a dense matrix, whose zeros make a NaN of each infinity or NaN that they meet.
  bool zeros_count = false;
};

// Some columns of X and Y.
struct SparseTile {
  int64_t first;
  int64_t count;  // At most MostTileVectors() full vectors.
  float* room;    // Aligned, with TileDepth rows of that many vectors.
};

// The last row holds zeros.
inline int64_t TileDepth(const SparseMatrix& s) { return CeilDiv(s.columns, 16) * 16 + 1; }
int64_t MostTileVectors(Isa isa);

// True if the tile may hold an infinity or NaN, which only a transposed product notices.
bool FillSparseTile(Isa isa, const SparseProduct& product, const SparseTile& tile);
// Computes the rows of Y from `begin`, a multiple of 16, to `end`. No sum depends on that range.
void MultiplySparseTile(Isa isa, const SparseProduct& product, const SparseTile& tile,
                        int64_t begin, int64_t end);

}  // namespace tenon::cpu
