#include "providers/opencl/program/launcher.h"

#include <cstdlib>
#include <tenon/geometry.hpp>
#include <utility>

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

void Launcher::Start(size_t kernel, int64_t groups, size_t group_size,
                     std::initializer_list<Argument> parameters) const {
  if (groups == 0) return;
  const BoundKernel& bound = kernels_[kernel];
  if (group_size > bound.program->group_limit) {
    Fail(TENON_UNSUPPORTED, "the kernel needs groups of ", group_size,
         " work-items, but the device allows it ", bound.program->group_limit);
  }
  std::vector<Argument> arguments;
  arguments.reserve(bound.inputs.size() + tail_.size() + parameters.size());
  for (const cl_mem& input : bound.inputs) arguments.push_back(AsArgument(input));
  arguments.insert(arguments.end(), tail_.begin(), tail_.end());
  arguments.insert(arguments.end(), parameters);
  run_.NoteLaunch();
  Event event = backend_.queue.Launch(bound.program->kernel.get(), arguments, groups, group_size,
                                      /*is_timed=*/events_ != nullptr);
  if (events_ != nullptr) events_->push_back(std::move(event));
}

}  // namespace tenon::opencl
