#include "providers/opencl/device/discovery.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <tenon/types.hpp>
#include <vector>

namespace tenon::opencl {
namespace {

// Calls clGetPlatformIDs or clGetDeviceIDs. Those fail both when there is nothing to list and when
// a driver is broken, so any failure gives an empty list.
template <class Id, class Get, class... Arguments>
std::vector<Id> List(Get get, Arguments... arguments) {
  cl_uint count = 0;
  if (get(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Id> ids(count);
  if (get(arguments..., count, ids.data(), nullptr) != CL_SUCCESS) return {};
  return ids;
}

// Throws the reason if a device cannot run the provider's kernels.
void RequireUsable(cl_device_id id) {
  const auto has = [&](cl_device_info property) {
    return Info<cl_bool>(clGetDeviceInfo, id, property) != CL_FALSE;
  };
  const auto text = [&](cl_device_info property) {
    return InfoText(clGetDeviceInfo, id, property);
  };
  Require(has(CL_DEVICE_AVAILABLE), "it is not available");
  Require(has(CL_DEVICE_COMPILER_AVAILABLE), "its driver has no compiler");
  Require(has(CL_DEVICE_ENDIAN_LITTLE), "it is big-endian");
  const std::string language = text(CL_DEVICE_OPENCL_C_VERSION);
  Require(!language.starts_with("OpenCL C 1.0") && !language.starts_with("OpenCL C 1.1"),
          "it has only ", language, ", and needs 1.2");
  Require(text(CL_DEVICE_PROFILE) != "EMBEDDED_PROFILE" ||
              text(CL_DEVICE_EXTENSIONS).find("cles_khr_int64") != std::string::npos,
          "it has no 64-bit integers");
}

Device Describe(cl_platform_id platform, size_t platform_number, cl_device_id id, size_t number) {
  RequireUsable(id);
  const auto floats = Info<cl_device_fp_config>(clGetDeviceInfo, id, CL_DEVICE_SINGLE_FP_CONFIG);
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
          .divides_exactly = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
          .compute_units = Info<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_MAX_COMPUTE_UNITS),
          .group_limit =
              std::min(sizes[0], Info<size_t>(clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_GROUP_SIZE)),
          .local_bytes = Info<cl_ulong>(clGetDeviceInfo, id, CL_DEVICE_LOCAL_MEM_SIZE),
          .vector_floats = Info<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT),
          .memory_bytes = Info<cl_ulong>(clGetDeviceInfo, id, CL_DEVICE_GLOBAL_MEM_SIZE),
          .buffer_bytes = Info<cl_ulong>(clGetDeviceInfo, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE)};
}

struct Devices {
  std::string Lines(std::string_view indent) const {
    std::string lines;
    const auto add = [&](const std::string& line) {
      lines += Text(lines.empty() ? "" : "\n", indent, line);
    };
    for (const Device& device : usable) {
      const char* kind = device.is_gpu ? "GPU" : device.is_cpu ? "CPU" : "accelerator";
      add(Text("platform=", device.platform_number, ",device=", device.number, ": ", device.name,
               " (", kind, ", ", device.memory_bytes >> 20, " MB, ", device.platform, ")"));
    }
    std::ranges::for_each(unusable, add);
    return lines;
  }

  std::vector<Device> usable;
  std::vector<std::string> unusable;
};

// Lists the devices of all platforms. Throws if none is usable.
Devices FindDevices() {
  const std::vector<cl_platform_id> platforms = List<cl_platform_id>(clGetPlatformIDs);
  if (platforms.empty()) {
    Fail(TENON_PROVIDER_ERROR, "no OpenCL driver is installed, or none of them loads");
  }
  Devices devices;
  for (size_t p = 0; p < platforms.size(); ++p) {
    const auto ids = List<cl_device_id>(clGetDeviceIDs, platforms[p], CL_DEVICE_TYPE_ALL);
    for (size_t d = 0; d < ids.size(); ++d) {
      try {
        devices.usable.push_back(Describe(platforms[p], p, ids[d], d));
      } catch (const Error& error) {
        devices.unusable.push_back(
            Text("platform=", p, ",device=", d, " is unusable: ", error.what()));
      }
    }
  }
  if (devices.usable.empty()) {
    Fail(TENON_PROVIDER_ERROR, "the installed OpenCL drivers find no device",
         devices.unusable.empty() ? "" : " that can be used:\n", devices.Lines("  "));
  }
  return devices;
}

// Whether a context can be created. A busy or lost device may answer every query and fail only
// here.
bool Opens(const Device& device) {
  return Owner<cl_context, clReleaseContext>(
             clCreateContext(nullptr, 1, &device.id, nullptr, nullptr, nullptr)) != nullptr;
}

bool Matches(std::string_view choice, size_t number, std::string_view name) {
  const auto is_digit = [](unsigned char letter) { return std::isdigit(letter) != 0; };
  if (std::ranges::all_of(choice, is_digit)) return choice.empty() || choice == Text(number);
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return !std::ranges::search(name, choice, {}, lower, lower).empty();
}

}  // namespace

Device ChooseDevice(std::string_view platform, std::string_view device) {
  const Devices all = FindDevices();
  std::vector<Device> matches = all.usable;
  std::erase_if(matches, [&](const Device& each) {
    return !Matches(platform, each.platform_number, each.platform) ||
           !(device == "gpu"   ? each.is_gpu
             : device == "cpu" ? each.is_cpu
                               : Matches(device, each.number, each.name));
  });
  if (matches.empty()) {
    Fail(TENON_INVALID_ARGUMENT, "no OpenCL device matches platform \"", platform,
         "\" and device \"", device, "\". There are:\n", all.Lines("  "));
  }
  std::ranges::stable_partition(matches, &Device::is_gpu);
  // The last match is returned untested. The session opens it next, and reports any failure.
  return *std::find_if(matches.begin(), matches.end() - 1, Opens);
}

const char* DescribeDevices() {
  static const std::string kLines = [] {
    try {
      return FindDevices().Lines("");
    } catch (const Error& error) {
      return Text("none: ", error.what());
    }
  }();
  return kLines.c_str();
}

}  // namespace tenon::opencl
