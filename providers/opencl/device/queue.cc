#include "providers/opencl/device/queue.h"

namespace tenon::opencl {

Queue::Queue(cl_context context, cl_device_id device)
    : queue_(Made("create a queue", clCreateCommandQueue, context, device,
                  CL_QUEUE_PROFILING_ENABLE)) {}

void Queue::Upload(cl_mem buffer, const void* source, size_t bytes) {
  DropFinishedUploads();
  const auto* first = static_cast<const std::byte*>(source);
  Staged copy = {{first, first + bytes}};
  const std::scoped_lock lock(mutex_);
  Staged& staged = staged_.emplace_back(std::move(copy));
  cl_event done = nullptr;
  const cl_int status = clEnqueueWriteBuffer(queue_.get(), buffer, CL_FALSE, 0, bytes,
                                             staged.bytes.data(), 0, nullptr, &done);
  staged.done.reset(done);
  if (status != CL_SUCCESS) staged_.pop_back();
  Check(status, "copy to the device");
  Flush();
}

void Queue::Download(void* target, cl_mem buffer, size_t bytes) {
  Check(clEnqueueReadBuffer(queue_.get(), buffer, CL_TRUE, 0, bytes, target, 0, nullptr, nullptr),
        "copy from the device");
  DropFinishedUploads();
}

void Queue::StartDownload(void* target, cl_mem buffer, size_t bytes) {
  Check(clEnqueueReadBuffer(queue_.get(), buffer, CL_FALSE, 0, bytes, target, 0, nullptr, nullptr),
        "copy from the device");
}

Event Queue::Launch(cl_kernel kernel, std::span<const Argument> arguments, size_t groups,
                    size_t group_size, bool is_timed) {
  const std::scoped_lock lock(mutex_);
  for (cl_uint i = 0; i < arguments.size(); ++i) {
    Check(clSetKernelArg(kernel, i, arguments[i].size(), arguments[i].data()),
          "set a kernel's argument");
  }
  const size_t items = groups * group_size;
  cl_event event = nullptr;
  Check(clEnqueueNDRangeKernel(queue_.get(), kernel, 1, nullptr, &items, &group_size, 0, nullptr,
                               is_timed ? &event : nullptr),
        "start a kernel");
  return Event(event);
}

void Queue::Flush() { Check(clFlush(queue_.get()), "start the device"); }

void Queue::Finish() {
  Check(clFinish(queue_.get()), "wait for the device");
  DropFinishedUploads();
}

void Queue::DropFinishedUploads() {
  const std::scoped_lock lock(mutex_);
  while (!staged_.empty() && Info<cl_int>(clGetEventInfo, staged_.front().done.get(),
                                          CL_EVENT_COMMAND_EXECUTION_STATUS) <= CL_COMPLETE) {
    staged_.pop_front();
  }
}

}  // namespace tenon::opencl
