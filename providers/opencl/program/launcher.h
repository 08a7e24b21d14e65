#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <tenon/geometry.hpp>
#include <vector>

#include "providers/opencl/program/walk.h"
#include "providers/opencl/run.h"

namespace tenon::opencl {

// One of a producer's templates with its program, and in a run the buffers of its inputs.
struct BoundKernel {
  const Program* program;
  size_t group_size;
  std::vector<cl_mem> inputs;
};

// A producer's node in a run, and the means to start its kernels.
class Launcher : public NodeView {
 public:
  // `tail` is what follows the inputs among a kernel's operands. Events are made only if wanted.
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

  // Whether the device can run a template's groups, now that it knows their registers.
  bool Fits(size_t kernel) const {
    return kernels_[kernel].group_size <= kernels_[kernel].program->group_limit;
  }

  template <class... Parameters>
  void LaunchGroups(size_t kernel, int64_t groups, const Parameters&... parameters) const {
    Start(kernel, groups, kernels_[kernel].group_size, {AsArgument(parameters)...});
  }

  // For a kernel whose work-items are independent. Their count is its first parameter.
  template <class... Parameters>
  void LaunchItems(size_t kernel, int64_t count, const Parameters&... parameters) const {
    const size_t size =
        std::min(kernels_[kernel].group_size, kernels_[kernel].program->group_limit);
    Start(kernel, CeilDiv(count, static_cast<int64_t>(size)), size,
          {AsArgument(Int(count)), AsArgument(parameters)...});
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
