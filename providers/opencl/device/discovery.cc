#include "providers/opencl/device/discovery.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <tenon/types.hpp>
#include <vector>

namespace tenon::opencl {
namespace {

// Calls a clGetIDs function. It fails where there are none, as it does for a broken driver.
template <class Id, class Get, class... Arguments>
std::vector<Id> List(Get get, Arguments... arguments) {
  cl_uint count = 0;
  if (get(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Id> ids(count);
  Check(get(arguments..., count, ids.data(), nullptr), "list the devices");
  return ids;
}

Device Describe(cl_platform_id platform, size_t platform_number, cl_device_id id, size_t number) {
  const auto type = Info<cl_device_type>(clGetDeviceInfo, id, CL_DEVICE_TYPE);
  const bool is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
  const auto sizes =
      Info<std::array<size_t, 8>>(clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  return {.id = id,
          .platform_number = platform_number,
          .number = number,
          .platform = InfoText(clGetPlatformInfo, platform, CL_PLATFORM_NAME),
          .name = InfoText(clGetDeviceInfo, id, CL_DEVICE_NAME),
          .driver = Text(InfoText(clGetDeviceInfo, id, CL_DRIVER_VERSION), "; ",
                         InfoText(clGetPlatformInfo, platform, CL_PLATFORM_VERSION)),
          .is_gpu = is_gpu,
          .is_cpu = !is_gpu && (type & CL_DEVICE_TYPE_CPU) != 0,
          .compute_units = Info<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_MAX_COMPUTE_UNITS),
          .group_limit =
              std::min(sizes[0], Info<size_t>(clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_GROUP_SIZE)),
          .local_bytes = Info<cl_ulong>(clGetDeviceInfo, id, CL_DEVICE_LOCAL_MEM_SIZE),
          .vector_floats = Info<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT),
          .memory_bytes = Info<cl_ulong>(clGetDeviceInfo, id, CL_DEVICE_GLOBAL_MEM_SIZE),
          .buffer_bytes = Info<cl_ulong>(clGetDeviceInfo, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE)};
}

// Fails if there are none.
std::vector<Device> FindDevices() {
  const std::vector<cl_platform_id> platforms = List<cl_platform_id>(clGetPlatformIDs);
  if (platforms.empty()) {
    Fail(TENON_PROVIDER_ERROR, "no OpenCL driver is installed, or none of them loads");
  }
  std::vector<Device> devices;
  for (size_t p = 0; p < platforms.size(); ++p) {
    const auto ids = List<cl_device_id>(clGetDeviceIDs, platforms[p], CL_DEVICE_TYPE_ALL);
    for (size_t d = 0; d < ids.size(); ++d) devices.push_back(Describe(platforms[p], p, ids[d], d));
  }
  if (devices.empty()) Fail(TENON_PROVIDER_ERROR, "the installed OpenCL drivers find no device");
  return devices;
}

std::string Lines(const std::vector<Device>& devices, std::string_view indent) {
  std::string lines;
  for (const Device& device : devices) {
    const char* kind = device.is_gpu ? "GPU" : device.is_cpu ? "CPU" : "accelerator";
    lines += Text(lines.empty() ? "" : "\n", indent, "platform=", device.platform_number,
                  ",device=", device.number, ": ", device.name, " (", kind, ", ",
                  device.memory_bytes >> 20, " MB, ", device.platform, ")");
  }
  return lines;
}

bool Matches(std::string_view choice, size_t number, std::string_view name) {
  const auto is_digit = [](unsigned char letter) { return std::isdigit(letter) != 0; };
  if (std::ranges::all_of(choice, is_digit)) return choice.empty() || choice == Text(number);
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return !std::ranges::search(name, choice, {}, lower, lower).empty();
}

}  // namespace

Device ChooseDevice(std::string_view platform, std::string_view device) {
  const std::vector<Device> all = FindDevices();
  const Device* best = nullptr;
  for (const Device& each : all) {
    const bool matches = Matches(platform, each.platform_number, each.platform) &&
                         (device == "gpu"   ? each.is_gpu
                          : device == "cpu" ? each.is_cpu
                                            : Matches(device, each.number, each.name));
    if (matches && (best == nullptr || (each.is_gpu && !best->is_gpu))) best = &each;
  }
  if (best == nullptr) {
    Fail(TENON_INVALID_ARGUMENT, "no OpenCL device matches platform \"", platform,
         "\" and device \"", device, "\". There are:\n", Lines(all, "  "));
  }
  return *best;
}

const char* DescribeDevices() {
  static const std::string kLines = [] {
    try {
      return Lines(FindDevices(), "");
    } catch (const Error& error) {
      return Text("none: ", error.what());
    }
  }();
  return kLines.c_str();
}

}  // namespace tenon::opencl
