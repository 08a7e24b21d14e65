#include "tools/cli/compare/isolate.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iomanip>
#include <iostream>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tools/cli/common/files.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/common/made_up_inputs.h"
#include "tools/cli/common/reporting.h"
#include "tools/cli/compare/cut_model.h"
#include "tools/cli/compare/sides.h"
#include "tools/cli/formats/containers.h"

namespace tenon::cli {
namespace {

constexpr size_t kMostNodesPrinted = 10;

// How far one output of a node is off.
struct Deviation {
  Producer producer;
  std::string value;
  double error;         // Infinite if no norm measures it, as for a wrong shape or a NaN.
  std::string message;  // Empty if the output is within the tolerance.
};

std::string WithoutSuffix(std::string name) {
  if (name.ends_with(kIsolatedSuffix)) name.resize(name.size() - kIsolatedSuffix.size());
  return name;
}

// Runs the trusted side, and returns its outputs and each value that a step of the checked side
// makes. So the checked side keeps its fusions, and the trusted side gives up any in the way.
std::map<std::string, Value> TrustedValues(const std::filesystem::path& model,
                                           const SessionOptions& checked, SessionOptions trusted,
                                           const std::vector<Input>& inputs) {
  for (const auto& [name, producer] : ProducersOf(Session(model, checked))) {
    trusted.extra_outputs.push_back(name);
  }
  const Session session(model, trusted);
  std::map<std::string, Value> values;
  for (size_t i = 0; const Value& value : session.Run(inputs)) {
    values[session.outputs()[i++].name] = value;
  }
  return values;
}

Deviation Measure(Producer producer, const Value& actual, const Input& expected,
                  const Tolerance& tolerance) {
  producer.node = WithoutSuffix(producer.node);
  Deviation deviation = {std::move(producer), WithoutSuffix(expected.name)};
  try {
    Compare(Text("\"", deviation.value, "\""), actual, expected.value, tolerance);
  } catch (const Error& error) {
    deviation.message = error.what();
  }
  deviation.error =
      RelativeError(actual, expected.value).value_or(deviation.message.empty() ? 0 : HUGE_VAL);
  if (std::isnan(deviation.error)) deviation.error = HUGE_VAL;
  return deviation;
}

// Returns the worst output of each node. Those beyond the tolerance come first, and within each
// kind the largest errors do.
std::vector<Deviation> RankNodes(const Session& session, const std::vector<Input>& inputs,
                                 const std::vector<Input>& expected, const Tolerance& tolerance) {
  const std::map<std::string, Producer> producers = ProducersOf(session);
  const std::vector<Value> actual = session.Run(inputs);
  std::vector<Deviation> all;
  for (size_t i = 0; i < actual.size(); ++i) {
    const auto found = producers.find(expected[i].name);
    const Producer folded = {SIZE_MAX, SIZE_MAX - i, "an output", expected[i].name, "host"};
    all.push_back(Measure(found != producers.end() ? found->second : folded, actual[i], expected[i],
                          tolerance));
  }
  std::ranges::stable_sort(all, std::greater(), [](const Deviation& each) {
    return std::pair(!each.message.empty(), each.error);
  });
  std::vector<Deviation> worst;
  for (std::set<size_t> steps; Deviation& each : all) {
    if (steps.insert(each.producer.step).second) worst.push_back(std::move(each));
  }
  return worst;
}

void PrintNodes(const std::vector<Deviation>& nodes) {
  for (const auto& [producer, value, error, message] :
       std::span(nodes).first(std::min(nodes.size(), kMostNodesPrinted))) {
    if (error == 0 && message.empty()) break;
    std::cout << "  " << std::scientific << std::setprecision(1) << std::setw(7) << error
              << Text("  \"", producer.node, "\" (", producer.op, " on ", producer.provider, ")\n");
    if (!message.empty()) std::cout << "           " << message << '\n';
  }
}

Json NodesAsJson(const std::vector<Deviation>& nodes) {
  Json list = Json::array();
  for (const auto& [producer, value, error, message] : nodes) {
    list.push_back({{"node", producer.node},
                    {"op", producer.op},
                    {"provider", producer.provider},
                    {"value", value},
                    {"error", error},
                    {"agrees", message.empty()},
                    {"message", message}});
  }
  return list;
}

std::vector<Input> ReadOrMakeUpInputs(const Arguments& arguments, const SessionOptions& options) {
  const Session session(arguments.model, options);
  InputFiles files(session, arguments.inputs, kAllReaders);
  MakeUpInputs(session, files.inputs());
  files.Run();  // If an input does not fit, this names its file.
  return files.inputs();
}

}  // namespace

int CompareIsolatedNodes(const Arguments& arguments) {
  const std::string model = ReadFile(arguments.model);
  Require(IsOnnxModel(model), arguments.model.native(),
          " is not an ONNX model; --isolate needs the model itself, and not a saved plan");
  auto [checked, trusted] = SidesOf(arguments.session);
  std::vector<Input> inputs = ReadOrMakeUpInputs(arguments, trusted.options);
  // The inputs that the cuts add have fixed shapes. With the model's own fixed too, the arithmetic
  // on shapes is folded rather than cut.
  checked.options = WithShapesOf(inputs, checked.options);
  const CutModel cut =
      CutAt(model, TrustedValues(arguments.model, checked.options, trusted.options, inputs));
  Require(!cut.expected.empty(), "the model has no node to compare");
  inputs.insert(inputs.end(), cut.inputs.begin(), cut.inputs.end());
  checked.options.data_folder = std::filesystem::absolute(arguments.model).parent_path();
  const Session session(std::as_bytes(std::span(cut.bytes)), checked.options);
  const std::vector<Deviation> nodes =
      RankNodes(session, inputs, cut.expected, arguments.tolerance);

  const auto differing =
      std::ranges::count_if(nodes, [](const Deviation& each) { return !each.message.empty(); });
  if (arguments.json) {
    std::cout << Dump({{"checked", checked.label},
                       {"trusted", trusted.label},
                       {"differing", differing},
                       {"nodes", NodesAsJson(nodes)}});
  } else {
    std::cout << Text(checked.label, " against ", trusted.label,
                      ", with the same inputs: ", differing, " of ", nodes.size(),
                      " nodes differ\n");
    PrintNodes(nodes);
  }
  return differing == 0 ? 0 : 1;
}

}  // namespace tenon::cli
