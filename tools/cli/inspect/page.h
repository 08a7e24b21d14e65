// The page of `tenon inspect --html`.

#pragma once

#include <string>

#include "tools/cli/commands.h"
#include "tools/cli/common/reporting.h"

namespace tenon::cli {

// Adds the edges and a profile to what `inspect --json` reports.
std::string Page(const Session& session, const Arguments& arguments, Json report);

}  // namespace tenon::cli
