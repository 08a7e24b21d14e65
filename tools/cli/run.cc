// `tenon run`: runs a model once, prints a summary of each output, and can save the outputs.

#include <iostream>

#include "tools/cli/commands.h"
#include "tools/cli/common/elements.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/common/outputs.h"
#include "tools/cli/common/reporting.h"
#include "tools/cli/formats/containers.h"

namespace tenon::cli {
namespace {

Json DescribeOutput(const std::string& name, const Value& value) {
  const auto [statistics, first, strings] = Summarize(value);
  Json entry = {{"name", name}, {"type", Name(value.type())}, {"shape", ToJson(value.shape())}};
  for (const auto& [key, number] : statistics) entry[key] = static_cast<double>(number);
  entry["first"] =
      strings.empty() ? Json(std::vector<double>(first.begin(), first.end())) : Json(strings);
  if (value.kind() == TENON_KIND_TENSOR) return entry;
  entry["kind"] = kKindNames[value.kind()];
  entry["items"] = Json::array();
  for (const Value& item : value.Items()) entry["items"].push_back(DescribeOutput(name, item));
  return entry;
}

}  // namespace

int Run(const Arguments& arguments) {
  const Session session(arguments.model, arguments.session);
  const TenonRunOptions options = {.size = sizeof(TenonRunOptions), .timeout = arguments.timeout};
  const std::vector<Value> outputs =
      InputFiles(session, arguments.inputs, kAllReaders).Run(&options);
  if (!arguments.output.empty()) SaveOutputs(outputs, arguments.output);
  Json report = Json::array();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (arguments.json) {
      report.push_back(DescribeOutput(session.outputs()[i].name, outputs[i]));
    } else {
      std::cout << FormatSummary(session.outputs()[i].name, outputs[i]);
    }
  }
  if (arguments.json) std::cout << Dump({{"outputs", report}});
  return 0;
}

}  // namespace tenon::cli
