#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <tenon/types.hpp>

namespace tenon::opencl {

// Converts a size or an offset to the 32 bits in which kernels compute. Throws if it does not fit.
int32_t ToInt32(int64_t value);

// Maps the row-major position of an element to its offset in a buffer, by sizes and strides. That
// expresses broadcasting, transposing and slicing. For example, the shape [2, 3] with the strides
// [0, 1] maps the positions 0 to 5 to the offsets 0, 1, 2, 0, 1, 2, which repeats a row.
//
// The fields mirror the struct Walk in common.cl.
class Walk {
 public:
  static constexpr size_t kMaxAxes = 8;

  // The identity: each position is its own offset.
  Walk() = default;
  // Merges axes that are contiguous with each other, which saves the kernel a division for each.
  Walk(Shape shape, Shape strides, int64_t start = 0);
  static Walk Broadcasting(Shape operand, Shape result);

 private:
  int32_t start_ = 0;
  int32_t outer_stride_ = 1;
  int32_t inner_axes_ = 0;
  std::array<int32_t, kMaxAxes - 1> sizes_{};
  std::array<int32_t, kMaxAxes - 1> strides_{};
};

}  // namespace tenon::opencl
