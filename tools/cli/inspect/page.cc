#include "tools/cli/inspect/page.h"

#include <map>
#include <string_view>

#include "core/api/inspection.h"
#include "tools/cli/bench/profile.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/formats/containers.h"

namespace tenon::cli {
namespace {

constexpr std::string_view kTemplate =
#include "page.inc"
    ;

// Each input names the step that makes it. A subgraph's inner node takes over from the whole.
void AddOperands(const Session& session, Json& nodes) {
  std::map<const TenonTensor*, size_t> makers;
  const auto describe = [&](TenonTensors operands) {
    Json list = Json::array();
    for (const TenonTensor* operand : std::span(operands.items, operands.count)) {
      if (operand == nullptr) continue;
      const TensorView tensor(operand);
      list.push_back({{"name", tensor.name()},
                      {"type", tensor.has_rank() ? Text(tensor.type(), " ", tensor.shape())
                                                 : Text(tensor.type())},
                      {"constant", tensor.is_constant()},
                      {"from", makers.contains(operand) ? Json(makers[operand]) : Json()}});
    }
    return list;
  };
  for (size_t index = 0; index < nodes.size(); ++index) {
    const auto [inputs, outputs] = *TenonPrivateOperands(session.get(), index);
    nodes[index]["inputs"] = describe(inputs);
    nodes[index]["outputs"] = describe(outputs);
    for (const TenonTensor* output : std::span(outputs.items, outputs.count)) {
      makers[output] = index;
    }
  }
}

// A model that made-up inputs do not suit still gets its picture.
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
  // JSON has this letter only inside strings, where it could otherwise end the script.
  std::string data;
  for (const char letter : Dump(report, -1)) {
    data += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  }
  constexpr std::string_view kMark = "REPORT";
  return std::string(kTemplate).replace(kTemplate.find(kMark), kMark.size(), data);
}

}  // namespace tenon::cli
