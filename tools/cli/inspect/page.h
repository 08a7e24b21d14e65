// The self-contained HTML page that `tenon inspect --html` writes. CMake joins page.html, page.css
// and the scripts into a template, and Page inserts the report as JSON for the scripts to draw.
// page.js is the place to start reading them.

#pragma once

#include <string>

#include "tools/cli/commands.h"
#include "tools/cli/common/reporting.h"

namespace tenon::cli {

// Returns the HTML. `report` is what `tenon inspect --json` prints, to which this adds the graph's
// edges and a profile of the model's run.
std::string Page(const Session& session, const Arguments& arguments, Json report);

}  // namespace tenon::cli
