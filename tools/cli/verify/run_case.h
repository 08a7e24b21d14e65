// A case is a folder with model.onnx and test_data_set_0, _1 and so on, each of which holds
// input_0.pb, ... and output_0.pb, ....

#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "tools/cli/common/tolerance.h"

namespace tenon::cli {

struct Outcome {
  std::string status;  // passed, failed or skipped
  std::string reason{};
  std::set<std::string> providers{};  // Those that ran a node.
  std::string refusals{};             // Why providers declined nodes.
};

void RequireProvidersStart(const SessionOptions& options);

// One session runs the data sets in order, in a process of its own, so that a crash or a hang is
// only a failure. A model that is refused at load as unsupported is skipped.
Outcome RunCase(const std::filesystem::path& folder, const SessionOptions& options,
                const Tolerance& tolerance);

}  // namespace tenon::cli
