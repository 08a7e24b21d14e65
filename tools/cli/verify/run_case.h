// Runs one test case in ONNX's layout. A case is a folder with a model and one or more data sets:
//
//   model.onnx
//   test_data_set_0/input_0.pb, input_1.pb, ..., output_0.pb, ...
//   test_data_set_1/...

#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "tools/cli/common/tolerance.h"

namespace tenon::cli {

struct Outcome {
  std::string status;  // passed, failed or skipped
  std::string reason{};
  std::set<std::string> providers{};  // The providers that ran at least one node.
  std::string refusals{};             // Why providers declined nodes.
};

// Throws if a provider that the options choose fails, crashes or hangs while it starts.
void RequireProvidersStart(const SessionOptions& options);

// Runs the data sets in order on one session. The session lives in a child process, so a crash or a
// hang only fails this case. The case is skipped if loading refuses the model as unsupported.
Outcome RunCase(const std::filesystem::path& folder, const SessionOptions& options,
                const Tolerance& tolerance);

}  // namespace tenon::cli
