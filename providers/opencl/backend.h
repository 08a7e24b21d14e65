// The OpenCL provider's state: a Backend for each session, and a Run for each run.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <tenon/provider.hpp>
#include <utility>
#include <vector>

#include "providers/opencl/device/buffer_pool.h"
#include "providers/opencl/device/programs.h"
#include "providers/opencl/device/queue.h"
#include "providers/opencl/device/tiles.h"

namespace tenon::opencl {

// A session's options and device, with the objects that all its runs share.
struct Backend {
  explicit Backend(const Options& options);

  // The option storage=fp16: weights and inner values are stored as float16.
  const bool stores_halves;
  // The option tune=on.
  const bool tunes;
  const Device device;
  Tiles tiles;
  const Owner<cl_context, clReleaseContext> context;
  BufferPool pool;
  Programs programs;
  // Declared last so that it is destroyed first, since its destructor waits for the commands that
  // still use the other members.
  Queue queue;
};

// Moves the fastest GEMM tiles for this device to the front of their lists, if the disk cache knows
// them. Otherwise times the tiles first, if the session has tune=on. Defined in tuner.cc.
void ChooseTiles(const Context& host, Backend& backend);

// The provider's state for a run. A kernel such as Gather reports an index that is out of range by
// writing to a fault buffer. That buffer is read along with the run's next download, so checking
// the indices needs no extra wait.
class Run {
 public:
  explicit Run(Backend& backend) : backend_(backend), failures_(backend.queue.failures()) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  // Registers a node that may report a fault. Returns the fault buffer and the number that
  // identifies the node, for its kernel. `name` is used in the error message.
  std::pair<cl_mem, cl_int> RegisterReporter(std::string name);

  // Download and Wait block until the run's kernels have finished. Both throw any reported fault,
  // and any failure of the device.
  void Download(void* target, cl_mem buffer, size_t bytes);
  void Wait();

  // Waits for the queue even if the run has launched no kernel, and does not look for faults.
  void Finish() { backend_.queue.Finish(failures_); }

  void NoteLaunch() { is_busy_ = true; }

 private:
  // Mirrors the struct Fault in gather.cl.
  struct Fault {
    cl_long index;
    cl_int size;
    cl_int reporter;
  };

  void StartFaultDownload();
  void ThrowFault();

  Backend& backend_;
  uint64_t failures_;  // The queue's count of failures before this run.
  // Whether a kernel has been launched since the last wait.
  bool is_busy_ = false;
  std::vector<std::string> reporters_;
  BufferPool::Lease report_;
  Fault fault_ = {};
};

}  // namespace tenon::opencl
