// `tenon compare --isolate`: gives each node of the checked side the inputs that the trusted side
// computed. A node's difference is then its own, and not one that it inherited.

#pragma once

#include "tools/cli/commands.h"

namespace tenon::cli {

// Prints the nodes that differ most. Returns 1 if any is beyond the tolerance.
int CompareIsolatedNodes(const Arguments& arguments);

}  // namespace tenon::cli
