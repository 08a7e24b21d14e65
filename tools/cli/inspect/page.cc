#include "tools/cli/inspect/page.h"

#include <string_view>

#include "op_reduction/analyze_plan.h"
#include "tools/cli/bench/profile.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/common/made_up_inputs.h"
#include "tools/cli/formats/containers.h"
#include "tools/cli/inspect/graph.h"

namespace tenon::cli {
namespace {

constexpr std::string_view kTemplate =
#include "page.inc"
    ;

// Profiles the model. If the user gave no inputs and the model fails on made-up ones, this returns
// the error instead of throwing it, so that the page can still draw the graph.
Json Measure(const Session& session, const Arguments& arguments) {
  InputFiles files(session, arguments.inputs, kAllReaders);
  try {
    MakeUpInputs(session, files.inputs());
    files.Run();
  } catch (const Error& error) {
    if (!arguments.inputs.empty()) throw;
    return {{"error", error.what()}};
  }
  const Profile profile(session, files.inputs());
  Json inputs = Json::array();
  for (const Input& input : files.inputs()) {
    inputs.push_back(Text(input.name, " ", input.value.shape()));
  }
  return {{"inputs", inputs},
          {"operators", profile.Operators()},
          {"ms", profile.StepTimes()},
          {"bytes", profile.StepMemory()}};
}

}  // namespace

std::string Page(const Session& session, const Arguments& arguments, Json report) {
  report["model"] = arguments.model.filename().native();
  report["is_plan"] = reduction::IsPlanFile(arguments.model);
  AddGraph(session, report);
  report["run"] = Measure(session, arguments);
  // A name containing "</script>" would end the element that holds the report. In JSON, '<' occurs
  // only inside strings, so every '<' can be escaped.
  std::string data;
  for (const char letter : Dump(report, -1)) {
    data += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  }
  constexpr std::string_view kMark = "REPORT";
  return std::string(kTemplate).replace(kTemplate.find(kMark), kMark.size(), data);
}

}  // namespace tenon::cli
