// Finds the OpenCL devices, and chooses one for a session.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "providers/opencl/device/api.h"

namespace tenon::opencl {

struct Device {
  cl_device_id id;
  size_t platform_number;
  size_t number;  // The device's index within its platform.
  std::string platform;
  std::string name;
  // The versions of the driver and of the platform, which may name the compiler.
  std::string driver;
  bool is_gpu;
  bool is_cpu;
  bool divides_exactly;  // Whether it can round quotients and square roots correctly.

  size_t compute_units;
  size_t group_limit;  // The most work-items in a work-group.
  // The local memory of one work-group.
  size_t local_bytes;
  size_t vector_floats;
  uint64_t memory_bytes;
  uint64_t buffer_bytes;  // The size limit of a single buffer.
};

// Chooses a device by the options `platform` and `device`. Each is empty, a number, or part of a
// name, and `device` may also be "gpu" or "cpu". A GPU is preferred among the matches. A device
// that cannot be opened, or cannot run the kernels, is skipped.
Device ChooseDevice(std::string_view platform, std::string_view device);

// Lists the usable devices, one to a line, and then the unusable ones with the reason.
const char* DescribeDevices();

}  // namespace tenon::opencl
