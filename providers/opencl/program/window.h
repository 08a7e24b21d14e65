// Sliding windows as window.cl takes them.

#pragma once

#include <string>
#include <tenon/geometry.hpp>

#include "providers/opencl/device/api.h"

namespace tenon::opencl {

// Mirrors the struct Window in window.cl.
struct DeviceWindow {
  explicit DeviceWindow(const Window& window);

  cl_int4 input;
  cl_int4 output;
  cl_int4 taps;
  cl_int4 strides;
  cl_int4 dilations;
  cl_int4 before;
  cl_int4 after;
};

// The macro definitions that window.cl needs. A known kernel size is compiled in, which makes
// divisions by it cheap. Declines a node that does not have one to three spatial axes.
std::string WindowDefines(const NodeView& node, Shape kernel, bool transposed);

}  // namespace tenon::opencl
