#pragma once

#include <vector>

#include "tools/cli/common/tolerance.h"

namespace tenon::cli {

// Throws unless a session gives the expected outputs: first with guard zones around the inputs and
// outputs, which must stay as they are, and then with inputs that it may overwrite. Strings and
// containers get no guard zones.
void CheckRuns(const Session& session, const std::vector<Input>& inputs,
               const std::vector<Input>& expected, const Tolerance& tolerance,
               const TenonRunOptions& options);

}  // namespace tenon::cli
