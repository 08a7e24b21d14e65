// The product of a block-sparse matrix S and a dense matrix X. A tile of X, a few vectors wide, is
// first copied to contiguous memory. Each stored value of S then scales one row of that tile.

#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "providers/cpu/elementwise/activate.h"
#include "providers/cpu/matmul/sparse_formats.h"
#include "providers/cpu/settings.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// Y = S X, where X and Y have `count` columns. The vectors run along the rows of X and Y, so each
// lane is one column.
struct SparseProduct {
  // Returns the stored row that holds column `index` of X, if the product is transposed.
  const float* x_row(int64_t index) const {
    return x + (x_starts != nullptr ? x_starts[index] : index * x_stride);
  }

  SparseMatrix s;
  int64_t count;
  const float* x;
  int64_t x_stride;
  float* y;
  int64_t y_stride;
  // Whether X and Y are stored transposed, as the input and output of a linear layer are. The
  // fields below apply only if they are.
  bool transposed = false;
  const int64_t* x_starts = nullptr;  // If not null, the offset of each stored row of X.
  Epilogue epilogue{};
  // Whether S stands for a dense matrix. The zeros that S omits must then still give NaN when they
  // are multiplied by an infinity or a NaN.
  bool zeros_count = false;
};

// A range of the columns of X and Y, with a buffer for the copy of that part of X.
struct SparseTile {
  int64_t first;
  int64_t count;  // At most MostTileVectors() full vectors.
  float* buffer;  // Aligned, with TileDepth() rows of `count` columns rounded up to vectors.
};

// Returns the number of rows in a tile's buffer. The last row holds zeros.
inline int64_t TileDepth(const SparseMatrix& s) { return CeilDiv(s.columns, 16) * 16 + 1; }
int64_t MostTileVectors(Isa isa);

// Copies the tile's part of X into its buffer. Returns true if that part may hold an infinity or a
// NaN, which is checked only for a transposed product.
bool FillSparseTile(Isa isa, const SparseProduct& product, const SparseTile& tile);
// Computes the tile's part of the rows of Y from `begin`, a multiple of 16, up to `end`. The
// results do not depend on how the rows are divided into such ranges.
void MultiplySparseTile(Isa isa, const SparseProduct& product, const SparseTile& tile,
                        int64_t begin, int64_t end);

// Returns how many tiles cover `count` columns of a matrix X that has `depth` rows.
int64_t SparseTileCount(Isa isa, Caches caches, int64_t depth, int64_t count);

// Computes `count` products, which have the same size and sparsity pattern, on all threads.
void MultiplySparse(const Context& context, int64_t count,
                    absl::FunctionRef<SparseProduct(int64_t)> product);

}  // namespace tenon::cpu
