#pragma once

#include <tenon/provider.hpp>

#include "providers/opencl/device/buffer_pool.h"
#include "providers/opencl/device/programs.h"
#include "providers/opencl/device/queue.h"
#include "providers/opencl/device/tiles.h"

namespace tenon::opencl {

// The provider's state for a session.
struct Backend {
  explicit Backend(const Options& options);

  const bool stores_halves;
  const bool tunes;
  const Device device;
  Tiles tiles;
  const Owner<cl_context, clReleaseContext> context;
  BufferPool pool;
  Programs programs;
  Queue queue;  // Last, since its end waits for what still uses the others.
};

}  // namespace tenon::opencl
