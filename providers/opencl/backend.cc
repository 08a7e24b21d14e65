#include "providers/opencl/backend.h"

namespace tenon::opencl {
namespace {

Tiles TilesFor(const Device& device, const Options& options) {
  const size_t choice = options.Choose("tiles", {"auto", "gpu", "cpu"});
  return {device, choice == 0 ? !device.is_cpu : choice == 1};
}

}  // namespace

Backend::Backend(const Options& options)
    : stores_halves(options.Choose("storage", {"fp32", "fp16"}) == 1),
      tunes(options.Choose("tune", {"off", "on"}) == 1),
      device(ChooseDevice(options.Get("platform"), options.Get("device"))),
      tiles(TilesFor(device, options)),
      context(CreateChecked("open the device", clCreateContext, nullptr, 1, &device.id, nullptr,
                            nullptr)),
      pool(context.get(), device),
      programs(context.get(), device),
      queue(context.get(), device.id) {}

// If the run has failed, a download into `fault_` may still be pending, so wait for the device.
Run::~Run() {
  if (is_busy_) backend_.queue.Drain();
}

std::pair<cl_mem, cl_int> Run::RegisterReporter(std::string name) {
  if (!report_) {
    report_ = backend_.pool.Take(sizeof(Fault));
    backend_.queue.Upload(report_.get(), &fault_, sizeof(Fault));
  }
  reporters_.push_back(std::move(name));
  return {report_.get(), static_cast<cl_int>(reporters_.size())};
}

void Run::Download(void* target, cl_mem buffer, size_t bytes) {
  StartFaultDownload();
  backend_.queue.Download(target, buffer, bytes, failures_);
  ThrowFault();
}

void Run::Wait() {
  if (!is_busy_) return;
  StartFaultDownload();
  Finish();
  ThrowFault();
}

void Run::StartFaultDownload() {
  if (is_busy_ && report_) backend_.queue.StartDownload(&fault_, report_.get(), sizeof(Fault));
}

void Run::ThrowFault() {
  is_busy_ = false;
  if (fault_.reporter == 0) return;
  Fail(TENON_INVALID_ARGUMENT, reporters_.at(fault_.reporter - 1), ": the index ",
       std::to_string(fault_.index), " is out of range for an axis of size ", fault_.size);
}

}  // namespace tenon::opencl
