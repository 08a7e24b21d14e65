#pragma once

#include "providers/opencl/backend.h"

namespace tenon::opencl {

// Puts first the GEMM tiles that were fastest on this device, if the cache knows them. If it does
// not and the session asks for tuning, times them now.
void ChooseTiles(const Context& host, Backend& backend);

}  // namespace tenon::opencl
