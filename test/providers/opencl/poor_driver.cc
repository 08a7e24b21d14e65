// Preloaded before the OpenCL loader, this gives the real driver the flaw that $POOR_DRIVER names.
// The specification allows each of them.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>

#define TENON_REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(Loader(), #function))

namespace {

// The provider has loaded it, out of sight of RTLD_NEXT.
void* Loader() { return dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_NOLOAD); }

bool Has(std::string_view flaw) { return flaw == std::getenv("POOR_DRIVER"); }

// With these flaws, a GPU that cannot be used is listed before the real device.
bool HasPhantom() { return Has("silent gpu") || Has("unavailable gpu") || Has("busy gpu"); }

cl_device_id real_device = nullptr;
cl_device_id Phantom() { return reinterpret_cast<cl_device_id>(&real_device); }

void Replace(std::string& text, std::string_view old, std::string_view with) {
  text.replace(text.find(old), old.size(), with);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id* ids,
                      cl_uint* count) {
  if (!HasPhantom()) return TENON_REAL(clGetDeviceIDs)(platform, type, room, ids, count);
  const cl_int status = TENON_REAL(clGetDeviceIDs)(platform, type, 1, &real_device, nullptr);
  const cl_device_id both[] = {Phantom(), real_device};
  std::copy_n(both, std::min(room, 2U), ids);
  if (count != nullptr) *count = 2;
  return status;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info property, size_t room, void* value,
                       size_t* size) {
  const bool is_phantom = device == Phantom();
  if (is_phantom && Has("silent gpu")) return CL_OUT_OF_RESOURCES;
  const cl_int status =
      TENON_REAL(clGetDeviceInfo)(is_phantom ? real_device : device, property, room, value, size);
  if (is_phantom && property == CL_DEVICE_TYPE) {
    *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
  }
  if (is_phantom && property == CL_DEVICE_AVAILABLE && Has("unavailable gpu")) {
    *static_cast<cl_bool*>(value) = CL_FALSE;
  }
  if (property == CL_DEVICE_SINGLE_FP_CONFIG && Has("rough arithmetic")) {
    *static_cast<cl_device_fp_config*>(value) &= ~CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  }
  return status;
}

cl_context clCreateContext(const cl_context_properties* properties, cl_uint count,
                           const cl_device_id* devices,
                           void (*notify)(const char*, const void*, size_t, void*), void* user,
                           cl_int* status) {
  if (devices[0] != Phantom()) {
    return TENON_REAL(clCreateContext)(properties, count, devices, notify, user, status);
  }
  if (status != nullptr) *status = CL_DEVICE_NOT_AVAILABLE;
  return nullptr;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint /*count*/, const char** sources,
                                     const size_t* /*lengths*/, cl_int* status) {
  std::string source = sources[0];
  if (Has("rough arithmetic")) {
    Replace(source, "= dividend / divisor", "= nextafter(dividend / divisor, 0.0f)");
    Replace(source, "= sqrt(x)", "= nextafter(sqrt(x), 0.0f)");
    Replace(source, ": tanh(x)", ": (exp(2 * x) - 1) / (exp(2 * x) + 1)");
  }
  const char* text = source.c_str();
  return TENON_REAL(clCreateProgramWithSource)(context, 1, &text, nullptr, status);
}

cl_int clGetEventInfo(cl_event event, cl_event_info property, size_t room, void* value,
                      size_t* size) {
  const auto ask = TENON_REAL(clGetEventInfo);
  cl_command_type command = 0;
  ask(event, CL_EVENT_COMMAND_TYPE, sizeof(command), &command, nullptr);
  const cl_int status = ask(event, property, room, value, size);
  const bool fails = (command == CL_COMMAND_WRITE_BUFFER && Has("failing upload")) ||
                     (command == CL_COMMAND_NDRANGE_KERNEL && Has("failing kernel")) ||
                     (command == CL_COMMAND_READ_BUFFER && Has("failing download"));
  auto* progress = static_cast<cl_int*>(value);
  if (fails && property == CL_EVENT_COMMAND_EXECUTION_STATUS && *progress == CL_COMPLETE) {
    *progress = CL_OUT_OF_RESOURCES;
  }
  return status;
}

#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
