#pragma once

#include <tenon/provider.hpp>
#include <vector>

#include "providers/opencl/program/launcher.h"
#include "providers/opencl/schedule.h"

namespace tenon::opencl {

// A schedule whose programs have been compiled.
class Executable {
 public:
  Executable(const Context& context, Schedule schedule);

  bool has_assumptions() const { return !schedule_.assumptions.empty(); }
  // Whether the schedule's assumptions hold for the shapes of this run.
  bool AssumptionsHold(const KernelContext& context) const;

  // Enqueues all kernels. `buffers` holds the subgraph's inputs, followed by its outputs.
  void Enqueue(const KernelContext& context, std::vector<cl_mem> buffers) const;

 private:
  void Launch(const KernelContext& context, size_t index, const std::vector<cl_mem>& buffers,
              std::vector<Event>* events) const;
  void ReportTimes(const KernelContext& context, const std::vector<std::vector<Event>>& events,
                   int64_t start) const;

  Schedule schedule_;
  std::vector<std::vector<const Program*>> programs_;  // Indexed by task, and then by kernel.
};

}  // namespace tenon::opencl
