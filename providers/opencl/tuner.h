#pragma once

#include "providers/opencl/backend.h"

namespace tenon::opencl {

// Moves the fastest GEMM tiles for this device to the front of their lists, if the disk cache knows
// them. Otherwise times the tiles first, if the session has tune=on. Defined in tuner.cc.
void ChooseTiles(const Context& host, Backend& backend);

}  // namespace tenon::opencl
