// The OpenCL provider's state: a Backend for each session, and a Run for each run.

#pragma once

#include <tenon/provider.hpp>

#include "providers/opencl/device/buffer_pool.h"
#include "providers/opencl/device/programs.h"
#include "providers/opencl/device/queue.h"
#include "providers/opencl/device/tiles.h"

namespace tenon::opencl {

// A session's options and device, with the objects that all its runs share.
struct Backend {
  explicit Backend(const Options& options);

  // The option storage=fp16: weights and inner values are stored as float16.
  const bool stores_halves;
  // The option tune=on.
  const bool tunes;
  const Device device;
  Tiles tiles;
  const Owner<cl_context, clReleaseContext> context;
  BufferPool pool;
  Programs programs;
  // Declared last so that it is destroyed first, since its destructor waits for the commands that
  // still use the other members.
  Queue queue;
};

}  // namespace tenon::opencl
