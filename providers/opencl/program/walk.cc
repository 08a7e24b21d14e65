#include "providers/opencl/program/walk.h"

#include <cstdlib>
#include <tenon/geometry.hpp>

namespace tenon::opencl {

// The limit is below INT32_MAX to leave room for work-items and tiles that reach past the end.
int32_t ToInt32(int64_t value) {
  constexpr int64_t kLimit = 2'000'000'000;
  if (std::abs(value) > kLimit) {
    Fail(TENON_UNSUPPORTED, "the size ", value, " is past the limit of ", kLimit, " elements");
  }
  return static_cast<int32_t>(value);
}

Walk::Walk(Shape shape, Shape strides, int64_t start) : start_(ToInt32(start)) {
  int64_t size = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (size != 1 && strides[axis] != size * outer_stride_) {
      if (inner_axes_ == kMaxAxes - 1) {
        Fail(TENON_UNSUPPORTED, "no kernel for rank ", shape.size());
      }
      sizes_[inner_axes_] = ToInt32(size);
      strides_[inner_axes_++] = outer_stride_;
      size = 1;
    }
    if (size == 1) outer_stride_ = ToInt32(strides[axis]);
    size *= shape[axis];
  }
}

Walk Walk::Broadcasting(Shape operand, Shape result) {
  return {result, BroadcastStrides(operand, result.size())};
}

}  // namespace tenon::opencl
