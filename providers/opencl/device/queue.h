// The command queue, through which all copies and kernels reach the device.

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

// The in-order queue that all runs of a session share. Only Download, Finish and Drain wait.
//
// When a command fails on the device, only its event shows that, and waiting for the queue still
// succeeds. So the queue keeps each event until the command has ended, and counts the failures. It
// cannot tell which run a failed command belonged to. Each caller therefore reads `failures()`
// before its first command, and passes that number to Download or Finish, which throw if the count
// has grown.
class Queue {
 public:
  Queue(cl_context context, cl_device_id device);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() { Drain(); }

  uint64_t failures() const { return failures_; }

  void Upload(cl_mem buffer, const void* source, size_t bytes);
  void Download(void* target, cl_mem buffer, size_t bytes, uint64_t failures_before);
  // Enqueues a download without waiting. `target` must stay valid until a later call has waited.
  void StartDownload(void* target, cl_mem buffer, size_t bytes);
  // Enqueues a kernel. Returns its event if `is_timed`, and otherwise null.
  Event Launch(cl_kernel kernel, std::span<const Argument> arguments, size_t groups,
               size_t group_size, bool is_timed);
  void Flush();
  void Finish(uint64_t failures_before);
  // Waits like Finish but ignores failures, for use in destructors.
  void Drain() noexcept { clFinish(queue_.get()); }

 private:
  struct Command {
    // An upload's copy of its source, since the caller's memory may change before the device reads
    // it.
    std::vector<std::byte> bytes{};
    Event event{};
  };

  // The caller of Start and DropFinished must hold `mutex_`.
  template <class Enqueue>
  void Start(std::string_view doing, Command command, const Enqueue& enqueue);
  void DropFinished();

  void RequireNoFailure(uint64_t failures_before);

  Owner<cl_command_queue, clReleaseCommandQueue> queue_;
  std::mutex mutex_;  // Also guards the arguments of kernels, which threads share.
  std::deque<Command> unfinished_;
  std::atomic<uint64_t> failures_ = 0;
  cl_int last_failure_ = CL_SUCCESS;
};

// When a finished command was enqueued, started or ended, in nanoseconds of the device's clock.
inline int64_t TimeOf(const Event& event, cl_profiling_info moment) {
  return static_cast<int64_t>(Info<cl_ulong>(clGetEventProfilingInfo, event.get(), moment));
}

}  // namespace tenon::opencl
