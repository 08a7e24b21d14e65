// Dividing products with a sparse matrix among threads.

#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "providers/cpu/elementwise/activate.h"
#include "providers/cpu/matmul/sparse_formats.h"
#include "providers/cpu/settings.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// Y = S X, where X and Y have `count` columns. Vectors run along those.
struct SparseProduct {
  // Where column `index` of X starts, if the product is transposed.
  const float* x_row(int64_t index) const {
    return x + (x_starts != nullptr ? x_starts[index] : index * x_stride);
  }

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

// How many tiles cover `count` columns of a dense matrix with this many rows.
int64_t SparseTileCount(Isa isa, int64_t depth, int64_t count);

// The products have one size and one pattern.
void MultiplySparse(const Context& context, int64_t count,
                    absl::FunctionRef<SparseProduct(int64_t)> product);

}  // namespace tenon::cpu
