#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <tenon/types.hpp>

namespace tenon::opencl {

// A size or offset as kernels take it. Fails if it does not fit.
int32_t Int(int64_t value);

// The Walk of common.cl.
class Walk {
 public:
  static constexpr size_t kMostAxes = 8;

  // Through memory from its start, in order.
  Walk() = default;
  // Over the positions of a shape. Axes that continue each other are merged, which saves divisions.
  Walk(Shape shape, Shape strides, int64_t start = 0);
  static Walk Broadcasting(Shape operand, Shape result);

 private:
  int32_t start_ = 0;
  int32_t outer_stride_ = 1;
  int32_t inner_axes_ = 0;
  std::array<int32_t, kMostAxes - 1> sizes_{};
  std::array<int32_t, kMostAxes - 1> strides_{};
};

}  // namespace tenon::opencl
