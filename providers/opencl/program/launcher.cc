#include "providers/opencl/program/launcher.h"

#include <utility>

namespace tenon::opencl {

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
