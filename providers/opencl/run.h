#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "providers/opencl/backend.h"

namespace tenon::opencl {

// The provider's state for a run. Kernels report wrong indices in a buffer that comes back with the
// next download, so checking them takes no wait of its own.
class Run {
 public:
  explicit Run(Backend& backend) : backend_(backend), failures_(backend.queue.failures()) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  // The buffer and the number with which a kernel reports under this name.
  std::pair<cl_mem, cl_int> Reporter(std::string name);

  // Both throw what has been reported, and any failure of the device.
  void Download(void* target, cl_mem buffer, size_t bytes);
  void Wait();

  // Also waits if the run has only uploaded.
  void Finish() { backend_.queue.Finish(failures_); }

  void NoteLaunch() { is_busy_ = true; }

 private:
  struct Fault {
    cl_long index;
    cl_int size;
    cl_int reporter;
  };

  void AskForFault();
  void ThrowFault();

  Backend& backend_;
  uint64_t failures_;  // Of the queue, before this run.
  bool is_busy_ = false;
  std::vector<std::string> reporters_;
  BufferPool::Lease report_;
  Fault fault_ = {};
};

}  // namespace tenon::opencl
