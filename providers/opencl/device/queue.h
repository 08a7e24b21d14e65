#pragma once

#include <atomic>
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
//
// A command that fails on the device says so only in its event, and waiting for the queue still
// succeeds. So the queue keeps every event until it has seen how the command ended. It cannot tell
// whose command failed, so each caller notes `failures()` before its first command, and the calls
// that wait throw if that number has grown.
class Queue {
 public:
  Queue(cl_context context, cl_device_id device);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() { Drain(); }

  uint64_t failures() const { return failures_; }

  void Upload(cl_mem buffer, const void* source, size_t bytes);
  void Download(void* target, cl_mem buffer, size_t bytes, uint64_t failures_before);
  // The target must stay until something later has waited.
  void StartDownload(void* target, cl_mem buffer, size_t bytes);
  // Gives the launch's event if `is_timed`.
  Event Launch(cl_kernel kernel, std::span<const Argument> arguments, size_t groups,
               size_t group_size, bool is_timed);
  void Flush();
  void Finish(uint64_t failures_before);
  // The same, for when a failure could not be reported.
  void Drain() noexcept { clFinish(queue_.get()); }

 private:
  struct Command {
    // The caller's memory may change before the device reads it, so an upload goes from a copy.
    std::vector<std::byte> bytes{};
    Event event{};
  };

  // These two need the mutex.
  template <class Enqueue>
  void Start(std::string_view doing, Command command, const Enqueue& enqueue);
  void DropFinished();

  void RequireNoFailure(uint64_t failures_before);

  Owner<cl_command_queue, clReleaseCommandQueue> queue_;
  std::mutex mutex_;  // A kernel's arguments are shared between threads too.
  std::deque<Command> unfinished_;
  std::atomic<uint64_t> failures_ = 0;
  cl_int last_failure_ = CL_SUCCESS;
};

// When a finished command was enqueued, started or ended, in the device's nanoseconds.
inline int64_t TimeOf(const Event& event, cl_profiling_info moment) {
  return static_cast<int64_t>(Info<cl_ulong>(clGetEventProfilingInfo, event.get(), moment));
}

}  // namespace tenon::opencl
