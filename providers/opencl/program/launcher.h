// Passes arguments to kernels, and launches them.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <tenon/geometry.hpp>
#include <tenon/types.hpp>
#include <vector>

#include "providers/opencl/backend.h"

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

// A kernel that is ready to launch: its compiled program, and the buffers of its inputs in this
// run.
struct BoundKernel {
  const Program* program;
  size_t group_size;
  std::vector<cl_mem> inputs;
};

// What a Producer's `launch` function receives: its node with the shapes of this run, and the means
// to launch its kernels. A kernel is identified by its index among the producer's templates.
class Launcher : public NodeView {
 public:
  // `tail` holds the arguments that follow a kernel's inputs: the epilogue's operands and the
  // output. If `events` is not null, the event of each launch is appended to it for timing.
  Launcher(const NodeView& node, Backend& backend, Run& run, std::span<const BoundKernel> kernels,
           std::span<const Argument> tail, std::vector<Event>* events)
      : NodeView(node),
        backend_(backend),
        run_(run),
        kernels_(kernels),
        tail_(tail),
        events_(events) {}

  Backend& backend() const { return backend_; }
  Run& run() const { return run_; }

  // Whether the device can run a kernel at its work-group size. That depends on how many registers
  // the compiled kernel needs.
  bool Fits(size_t kernel) const {
    return kernels_[kernel].group_size <= kernels_[kernel].program->group_limit;
  }

  // Launches this many work-groups. `parameters` are the template's own.
  template <class... Parameters>
  void LaunchGroups(size_t kernel, int64_t groups, const Parameters&... parameters) const {
    Start(kernel, groups, kernels_[kernel].group_size, {AsArgument(parameters)...});
  }

  // Launches `count` independent work-items, and passes `count` as the template's first parameter.
  template <class... Parameters>
  void LaunchItems(size_t kernel, int64_t count, const Parameters&... parameters) const {
    const size_t size =
        std::min(kernels_[kernel].group_size, kernels_[kernel].program->group_limit);
    Start(kernel, CeilDiv(count, static_cast<int64_t>(size)), size,
          {AsArgument(ToInt32(count)), AsArgument(parameters)...});
  }

 private:
  void Start(size_t kernel, int64_t groups, size_t group_size,
             std::initializer_list<Argument> parameters) const;

  Backend& backend_;
  Run& run_;
  std::span<const BoundKernel> kernels_;
  std::span<const Argument> tail_;
  std::vector<Event>* events_;
};

}  // namespace tenon::opencl
