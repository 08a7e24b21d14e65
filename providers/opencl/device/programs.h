// Compiles OpenCL programs, and caches them in memory and on disk.

#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <string>
#include <tenon/provider.hpp>

#include "providers/opencl/device/discovery.h"

namespace tenon::opencl {

// A compiled program with its single kernel, which is always named `run`.
struct Program {
  Owner<cl_program, clReleaseProgram> program;
  Owner<cl_kernel, clReleaseKernel> kernel;
  // The largest work-group of this kernel. It is below the device's limit if the kernel needs many
  // registers.
  size_t group_limit;
};

// A session's programs, keyed by their source. The host's disk cache keeps their binaries.
class Programs {
 public:
  Programs(cl_context context, const Device& device) : context_(context), device_(device) {}

  // Finds, loads or compiles a program. The result lives as long as this object.
  const Program& Get(const Context& host, const std::string& source);

  // A key for the disk cache that combines the device, its driver, the build options and `text`.
  std::string KeyOf(std::string_view text) const;

 private:
  using Handle = Owner<cl_program, clReleaseProgram>;

  // Builds a program from a cached binary. Returns null if the driver rejects the binary.
  Handle Load(const std::string& binary) const;
  Handle Compile(const std::string& source) const;

  cl_context context_;
  const Device& device_;
  std::mutex mutex_;
  std::map<std::string, Program> programs_;
};

}  // namespace tenon::opencl
