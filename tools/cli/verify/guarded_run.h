// Checks a session's outputs, and that its kernels stay inside their buffers.

#pragma once

#include <vector>

#include "tools/cli/common/tolerance.h"

namespace tenon::cli {

// Runs the session twice, and throws unless both runs give the expected outputs. In the first run,
// each input and output lies between two guard zones, and neither the zones nor the inputs may
// change. In the second run the inputs are donated, so kernels may work in place. A case with
// strings or containers gets no guard zones.
void CheckRuns(const Session& session, const std::vector<Input>& inputs,
               const std::vector<Input>& expected, const Tolerance& tolerance,
               const TenonRunOptions& options);

}  // namespace tenon::cli
