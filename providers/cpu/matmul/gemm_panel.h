// The float32 micro-kernel. It multiplies rows of A, which it reads in place, by one panel of B.

#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "providers/cpu/matmul/product.h"

namespace tenon::cpu {

PanelLayout PanelLayoutOf(Isa isa);

// The depth is processed in blocks of at most this many rows of the panel. Every tile reads the
// block again, so it must stay in the level-2 cache, beside the rows of A and the next block, which
// is being prefetched.
inline constexpr int64_t kMaxDepth = 768;

// `panel` is row-major, with the width that PanelLayout gives it.
void MultiplyPanel(Isa isa, const Product& product, const PanelTask& task, const float* panel);

// The same for a panel of float16 or bfloat16, which is widened in registers. It must have the full
// width. The results have the bits that the float32 panel would give.
void MultiplyHalfPanel(Isa isa, const Product& product, const PanelTask& task, ElementType type,
                       const uint16_t* panel);

// A panel in any other format. Each block of its rows is expanded to float32 in the task's buffer,
// and then serves all rows of A.
struct EncodedPanel {
  const void* data;   // This and the next field only guide prefetching.
  int64_t row_bytes;  // The average size of a row.
  absl::FunctionRef<void(int64_t first_row, int64_t rows, float* target)> expand;
};

void MultiplyEncodedPanel(Isa isa, const Product& product, const PanelTask& task,
                          const EncodedPanel& panel);

// The floats that MultiplyEncodedPanel needs in the task's buffer.
inline int64_t ExpansionSize(Isa isa, int64_t depth) {
  return std::min(depth, kMaxDepth) * PanelLayoutOf(isa).width;
}

}  // namespace tenon::cpu
