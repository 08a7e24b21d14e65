#pragma once

#include <filesystem>

#include "tools/cli/commands.h"
#include "tools/cli/common/subprocess.h"

namespace tenon::cli {

// Runs a model here and through `runner`, which starts a tenon-run, and throws if the outputs
// differ. The inputs are those of `arguments`, and made up where it has none.
void CheckAgainstFullBuild(const std::filesystem::path& model, Command runner,
                           const std::filesystem::path& scratch, const Arguments& arguments);

}  // namespace tenon::cli
