#include "tools/cli/inspect/page.h"

#include <map>
#include <string_view>

#include "core/api/inspection.h"
#include "tools/cli/bench/profile.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/common/made_up_inputs.h"
#include "tools/cli/formats/containers.h"

namespace tenon::cli {
namespace {

constexpr std::string_view kTemplate =
#include "page.inc"
    ;

// Adds each step's inputs and outputs to `nodes`. An input's "from" is the index of the step that
// produces it. A subgraph and one of its inner nodes both list the same output; the inner node
// comes later, and is the one that readers point to.
void AddOperands(const Session& session, Json& nodes) {
  std::map<const TenonTensor*, size_t> producers;
  const auto describe = [&](TenonTensors operands) {
    Json list = Json::array();
    for (const TenonTensor* operand : std::span(operands.items, operands.count)) {
      if (operand == nullptr) continue;
      const TensorView tensor(operand);
      list.push_back({{"name", tensor.name()},
                      {"type", tensor.has_rank() ? Text(tensor.type(), " ", tensor.shape())
                                                 : Text(tensor.type())},
                      {"constant", tensor.is_constant()},
                      {"from", producers.contains(operand) ? Json(producers[operand]) : Json()}});
    }
    return list;
  };
  for (size_t index = 0; index < nodes.size(); ++index) {
    const auto [inputs, outputs] = *TenonPrivateOperands(session.get(), index);
    nodes[index]["inputs"] = describe(inputs);
    nodes[index]["outputs"] = describe(outputs);
    for (const TenonTensor* output : std::span(outputs.items, outputs.count)) {
      producers[output] = index;
    }
  }
}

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
  AddOperands(session, report["nodes"]);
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
