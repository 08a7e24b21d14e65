#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <string>
#include <tenon/provider.hpp>

#include "providers/opencl/device/discovery.h"

namespace tenon::opencl {

// A program's one kernel, which is named `run`.
struct Program {
  Owner<cl_program, clReleaseProgram> program;
  Owner<cl_kernel, clReleaseKernel> kernel;
  size_t group_limit;  // Below the device's if the kernel needs many registers.
};

// A session's programs, by their sources. Binaries go through the host's cache on disk.
class Programs {
 public:
  Programs(cl_context context, const Device& device) : context_(context), device_(device) {}

  // Lives as long as this.
  const Program& Get(const Context& host, const std::string& source);

  // For what else depends on the device, its driver and this text.
  std::string KeyOf(std::string_view text) const;

 private:
  using Handle = Owner<cl_program, clReleaseProgram>;

  // Null if the driver refuses it.
  Handle Load(const std::string& binary) const;
  Handle Compile(const std::string& source) const;

  cl_context context_;
  const Device& device_;
  std::mutex mutex_;
  std::map<std::string, Program> programs_;
};

}  // namespace tenon::opencl
