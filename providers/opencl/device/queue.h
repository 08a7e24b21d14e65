#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "providers/opencl/device/api.h"

namespace tenon::opencl {

// The bytes of one argument of a kernel.
using Argument = std::span<const std::byte>;

template <class T>
Argument AsArgument(const T& value) {
  static_assert(!std::is_integral_v<T> || sizeof(T) == sizeof(cl_int));
  return std::as_bytes(std::span(&value, 1));
}

// The in-order queue that all of a session's runs share. Only Download and Finish wait.
class Queue {
 public:
  Queue(cl_context context, cl_device_id device);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() { Drain(); }

  void Upload(cl_mem buffer, const void* source, size_t bytes);
  void Download(void* target, cl_mem buffer, size_t bytes);
  // The target must stay until something later has waited.
  void StartDownload(void* target, cl_mem buffer, size_t bytes);
  // Gives the launch's event if `is_timed`.
  Event Launch(cl_kernel kernel, std::span<const Argument> arguments, size_t groups,
               size_t group_size, bool is_timed);
  void Flush();
  void Finish();
  // The same, for when a failure could not be reported.
  void Drain() noexcept { clFinish(queue_.get()); }

 private:
  // The caller's memory may change before the device reads it, so an upload goes from a copy.
  struct Staged {
    std::vector<std::byte> bytes;
    Event done{};
  };

  void DropFinishedUploads();

  Owner<cl_command_queue, clReleaseCommandQueue> queue_;
  std::mutex mutex_;  // A kernel's arguments are shared between threads too.
  std::deque<Staged> staged_;
};

// When a finished command was enqueued, started or ended, in the device's nanoseconds.
inline int64_t TimeOf(const Event& event, cl_profiling_info moment) {
  return static_cast<int64_t>(Info<cl_ulong>(clGetEventProfilingInfo, event.get(), moment));
}

}  // namespace tenon::opencl
