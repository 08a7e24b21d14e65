#include "providers/opencl/device/queue.h"

#include <algorithm>
#include <utility>

namespace tenon::opencl {
namespace {

// A command's status: positive while it is pending, CL_COMPLETE, or a negative error code.
cl_int StatusOf(const Event& event) {
  return Info<cl_int>(clGetEventInfo, event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
}

}  // namespace

Queue::Queue(cl_context context, cl_device_id device)
    : queue_(CreateChecked("create a queue", clCreateCommandQueue, context, device,
                           CL_QUEUE_PROFILING_ENABLE)) {}

template <class Enqueue>
void Queue::Start(std::string_view doing, Command command, const Enqueue& enqueue) {
  DropFinished();
  Command& kept = unfinished_.emplace_back(std::move(command));
  cl_event event = nullptr;
  const cl_int status = enqueue(kept.bytes.data(), &event);
  kept.event.reset(event);
  if (status != CL_SUCCESS) unfinished_.pop_back();
  Check(status, doing);
}

void Queue::Upload(cl_mem buffer, const void* source, size_t bytes) {
  const auto* first = static_cast<const std::byte*>(source);
  Command upload = {{first, first + bytes}};
  const std::scoped_lock lock(mutex_);
  Start("copy to the device", std::move(upload), [&](const std::byte* copy, cl_event* event) {
    return clEnqueueWriteBuffer(queue_.get(), buffer, CL_FALSE, 0, bytes, copy, 0, nullptr, event);
  });
  Flush();
}

void Queue::Download(void* target, cl_mem buffer, size_t bytes, uint64_t failures_before) {
  cl_event handle = nullptr;
  const cl_int status =
      clEnqueueReadBuffer(queue_.get(), buffer, CL_TRUE, 0, bytes, target, 0, nullptr, &handle);
  const Event event(handle);
  RequireNoFailure(failures_before);
  Check(status, "copy from the device");
  Check(std::min(StatusOf(event), CL_SUCCESS), "copy from the device");
}

void Queue::StartDownload(void* target, cl_mem buffer, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  Start("copy from the device", {}, [&](const std::byte* /*copy*/, cl_event* event) {
    return clEnqueueReadBuffer(queue_.get(), buffer, CL_FALSE, 0, bytes, target, 0, nullptr, event);
  });
}

Event Queue::Launch(cl_kernel kernel, std::span<const Argument> arguments, size_t groups,
                    size_t group_size, bool is_timed) {
  const std::scoped_lock lock(mutex_);
  for (cl_uint i = 0; i < arguments.size(); ++i) {
    Check(clSetKernelArg(kernel, i, arguments[i].size(), arguments[i].data()),
          "set a kernel's argument");
  }
  const size_t items = groups * group_size;
  Start("start a kernel", {}, [&](const std::byte* /*copy*/, cl_event* event) {
    return clEnqueueNDRangeKernel(queue_.get(), kernel, 1, nullptr, &items, &group_size, 0, nullptr,
                                  event);
  });
  if (!is_timed) return nullptr;
  cl_event event = unfinished_.back().event.get();
  Check(clRetainEvent(event), "time a kernel");
  return Event(event);
}

void Queue::Flush() { Check(clFlush(queue_.get()), "start the device"); }

void Queue::Finish(uint64_t failures_before) {
  Check(clFinish(queue_.get()), "wait for the device");
  RequireNoFailure(failures_before);
}

void Queue::DropFinished() {
  while (!unfinished_.empty()) {
    const cl_int status = StatusOf(unfinished_.front().event);
    if (status > CL_COMPLETE) return;
    if (status < CL_COMPLETE) {
      last_failure_ = status;
      ++failures_;
    }
    unfinished_.pop_front();
  }
}

void Queue::RequireNoFailure(uint64_t failures_before) {
  const std::scoped_lock lock(mutex_);
  DropFinished();
  if (failures_ != failures_before) Check(last_failure_, "finish the work on the device");
}

}  // namespace tenon::opencl
