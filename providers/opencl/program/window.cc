#include "providers/opencl/program/window.h"

#include <algorithm>

#include "providers/opencl/kernels.h"

namespace tenon::opencl {
namespace {

cl_int4 FastestFirst(Shape values, cl_int missing) {
  cl_int4 vector = {{missing, missing, missing, missing}};
  std::transform(values.rbegin(), values.rend(), std::begin(vector.s), ToInt32);
  return vector;
}

}  // namespace

DeviceWindow::DeviceWindow(const Window& window)
    : input(FastestFirst(window.input, 1)),
      output(FastestFirst(window.output, 1)),
      taps(FastestFirst(window.kernel, 1)),
      strides(FastestFirst(window.strides, 1)),
      dilations(FastestFirst(window.dilations, 1)),
      before(FastestFirst(window.before, 0)),
      after(FastestFirst(window.after, 0)) {
  // These calls only check that the kernel's index arithmetic fits in 32 bits.
  ToInt32(ElementCount(window.kernel));
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    ToInt32(window.input[axis] + window.before[axis] + window.after[axis] + window.extent(axis));
  }
}

std::string WindowDefines(const NodeView& node, Shape kernel, bool transposed) {
  const size_t rank = node.input(0).rank();
  if (rank < 3 || rank > 5) Decline("the image must be known to have one to three spatial axes");
  const std::string direction = Define("TRANSPOSED", transposed);
  if (kernel.size() != rank - 2 || !std::ranges::all_of(kernel, IsKnown)) {
    return direction + Define("KERNEL", "window.taps");
  }
  const cl_int4 taps = FastestFirst(kernel, 1);
  return direction +
         Define("KERNEL", "((int4)(", taps.s[0], ", ", taps.s[1], ", ", taps.s[2], ", 1))");
}

}  // namespace tenon::opencl
