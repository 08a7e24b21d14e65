// Runs one test case in ONNX's layout. A case is a folder with a model and one or more data sets:
//
//   model.onnx
//   test_data_set_0/input_0.pb, input_1.pb, ..., output_0.pb, ...
//   test_data_set_1/...

#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "tools/cli/common/tolerance.h"

namespace tenon::cli {

// Why the provider under test declined a node.
struct Refusal {
  bool operator==(const Refusal&) const = default;

  std::string op;  // Empty if the node is not known.
  std::string reason;
};

struct Outcome {
  std::string status;  // passed, failed or skipped
  std::string reason{};
  std::set<std::string> providers{};  // The providers that ran at least one node.
  std::vector<Refusal> refusals{};
};

struct CaseOptions {
  SessionOptions session;
  Tolerance tolerance;
  std::string provider;  // The name of the provider under test, or empty.
  // If true, each data set has a session of its own, which is loaded for the sizes of its inputs.
  bool fixes_shapes = false;
};

// Runs the data sets in order on one session. The case is skipped if loading refuses the model as
// unsupported.
Outcome RunCase(const std::filesystem::path& folder, const CaseOptions& options);

}  // namespace tenon::cli
