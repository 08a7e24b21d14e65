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

}  // namespace tenon::opencl
