// Dividing products with a sparse matrix among threads.

#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "providers/cpu/matmul/sparse_tile.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

// How many tiles cover `count` columns of a dense matrix with this many rows.
int64_t SparseTileCount(Isa isa, int64_t depth, int64_t count);

// The products have one size and one pattern.
void MultiplySparse(const Context& context, int64_t count,
                    absl::FunctionRef<SparseProduct(int64_t)> product);

}  // namespace tenon::cpu
