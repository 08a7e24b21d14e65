// Sliding windows as window.cl takes them.

#pragma once

#include <string>
#include <tenon/geometry.hpp>

#include "providers/opencl/device/api.h"

namespace tenon::opencl {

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

// A kernel's size is compiled in if it is known, which makes the divisions by it cheap. Declines a
// node without one to three spatial axes.
std::string WindowDefines(const NodeView& node, Shape kernel, bool transposed);

}  // namespace tenon::opencl
