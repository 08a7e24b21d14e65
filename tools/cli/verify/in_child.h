// Runs providers in child processes, so that a crash or a hang fails only one case.

#pragma once

#include <filesystem>

#include "tools/cli/verify/run_case.h"

namespace tenon::cli {

// Throws if a provider that the options choose fails, crashes or hangs while it starts.
void RequireProvidersStart(const SessionOptions& options);

Outcome RunCaseInChild(const std::filesystem::path& folder, const CaseOptions& options);

}  // namespace tenon::cli
