#pragma once

#include <tenon/provider.hpp>
#include <vector>

#include "providers/opencl/program/launcher.h"
#include "providers/opencl/schedule.h"

namespace tenon::opencl {

// A schedule with its programs compiled.
class Executable {
 public:
  Executable(const Context& context, Schedule schedule);

  bool has_assumptions() const { return !schedule_.assumptions.empty(); }
  // Whether they hold for a run's shapes.
  bool Suits(const KernelContext& context) const;

  // `buffers` are those of the subgraph's inputs and outputs.
  void Enqueue(const KernelContext& context, std::vector<cl_mem> buffers) const;

 private:
  void Launch(const KernelContext& context, size_t index, const std::vector<cl_mem>& buffers,
              std::vector<Event>* events) const;
  void ReportTimes(const KernelContext& context, const std::vector<std::vector<Event>>& events,
                   int64_t start) const;

  Schedule schedule_;
  std::vector<std::vector<const Program*>> programs_;  // For each task and kernel.
};

}  // namespace tenon::opencl
