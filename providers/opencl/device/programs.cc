#include "providers/opencl/device/programs.h"

#include <optional>
#include <utility>

namespace tenon::opencl {
namespace {

// Without -w, some drivers print warnings to the process's standard error.
const char* OptionsFor(const Device& device) {
  return device.divides_exactly
             ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt -DDIVIDES_EXACTLY"
             : "-cl-std=CL1.2 -w";
}

// The compiled binary of a program, or an empty string if the driver cannot supply one.
std::string BinaryOf(cl_program program) {
  std::string binary(Info<size_t>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES), '\0');
  char* place = binary.data();
  const cl_int status = clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(place),
                                         static_cast<void*>(&place), nullptr);
  return status == CL_SUCCESS ? binary : "";
}

}  // namespace

const Program& Programs::Get(const Context& host, const std::string& source) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = programs_.find(source); known != programs_.end()) return known->second;
  const std::string key = KeyOf(source);
  const std::optional<std::string> saved = host.Load(key.c_str());
  Program fresh = {saved ? Load(*saved) : nullptr};
  if (!fresh.program) {
    host.Log(Text("opencl: compiling ", std::string_view(source).substr(0, source.find('\n'))));
    fresh.program = Compile(source);
    if (host.has_cache()) host.Save(key.c_str(), BinaryOf(fresh.program.get()));
  }
  fresh.kernel.reset(CreateChecked("create a kernel", clCreateKernel, fresh.program.get(), "run"));
  fresh.group_limit = Info<size_t>(clGetKernelWorkGroupInfo, fresh.kernel.get(), device_.id,
                                   CL_KERNEL_WORK_GROUP_SIZE);
  return programs_.emplace(source, std::move(fresh)).first->second;
}

std::string Programs::KeyOf(std::string_view text) const {
  return Text(device_.platform, "\n", device_.name, "\n", device_.driver, "\n", OptionsFor(device_),
              "\n", text);
}

Programs::Handle Programs::Load(const std::string& binary) const {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  Handle program(
      clCreateProgramWithBinary(context_, 1, &device_.id, &size, &bytes, nullptr, nullptr));
  const bool is_built =
      program && clBuildProgram(program.get(), 1, &device_.id, OptionsFor(device_), nullptr,
                                nullptr) == CL_SUCCESS;
  return is_built ? std::move(program) : nullptr;
}

Programs::Handle Programs::Compile(const std::string& source) const {
  const char* text = source.c_str();
  Handle program(
      CreateChecked("create a program", clCreateProgramWithSource, context_, 1, &text, nullptr));
  const cl_int status =
      clBuildProgram(program.get(), 1, &device_.id, OptionsFor(device_), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE || status == CL_INVALID_BUILD_OPTIONS) {
    Fail(TENON_PROVIDER_ERROR, "the driver of ", device_.name, " cannot build a kernel:\n",
         InfoText(clGetProgramBuildInfo, program.get(), device_.id, CL_PROGRAM_BUILD_LOG));
  }
  Check(status, "build a kernel");
  return program;
}

}  // namespace tenon::opencl
