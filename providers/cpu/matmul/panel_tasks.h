// Dividing matrix products among threads.

#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "tenon/provider.hpp"

namespace tenon::cpu {

struct ProductSizes {
  int64_t count;
  int64_t rows;
  int64_t columns;
  int64_t depth;  // In words of four bytes.
};

// Calls `multiply` for each panel of each product, with ranges of rows that together cover it.
void ForEachPanel(
    const Context& context, const ProductSizes& sizes,
    absl::FunctionRef<void(int64_t product, int64_t panel, int64_t begin, int64_t end)> multiply);

}  // namespace tenon::cpu
