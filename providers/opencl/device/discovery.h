// The devices that the ICD loader finds.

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
  size_t number;  // On its platform.
  std::string platform;
  std::string name;
  std::string driver;  // With the platform's version, which may name the compiler.
  bool is_gpu;
  bool is_cpu;
  bool divides_exactly;  // It can be asked to round quotients and square roots correctly.

  size_t compute_units;
  size_t group_limit;  // Work-items in a group.
  size_t local_bytes;
  size_t vector_floats;
  uint64_t memory_bytes;
  uint64_t buffer_bytes;  // In one allocation.
};

// Each choice is empty, a number, or part of a name. A device may also be "gpu" or "cpu". Among
// those that match, a GPU is preferred. A device that fails or is unfit is passed over.
Device ChooseDevice(std::string_view platform, std::string_view device);

// One to a line, and then those that cannot be used, with the reason.
const char* DescribeDevices();

}  // namespace tenon::opencl
