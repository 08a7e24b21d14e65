// tenon verify. A case is a folder with model.onnx and test_data_set_0, _1 and so on, each of which
// holds input_0.pb, ... and output_0.pb, .... One session runs a case's data sets in order.

#include <algorithm>
#include <iostream>
#include <map>
#include <set>

#include "tools/cli/commands.h"
#include "tools/cli/compare.h"
#include "tools/cli/inputs.h"
#include "tools/cli/json.h"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> FindCases(const std::vector<fs::path>& roots) {
  std::set<fs::path> cases;
  for (const fs::path& root : roots) {
    if (!fs::is_directory(root)) Fail(TENON_FILE_ERROR, root.native(), ": there is no such folder");
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(root, fs::directory_options::follow_directory_symlink)) {
      if (entry.path().filename() == "model.onnx") cases.insert(entry.path().parent_path());
    }
  }
  return cases;
}

// The entries whose names start with a prefix, in the order of the numbers after it.
std::vector<fs::path> Numbered(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().native().starts_with(prefix)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths, {},
                    [](const fs::path& path) { return std::pair(path.native().size(), path); });
  return paths;
}

// A tensor belongs to the port of its name, or failing that to the one in its position.
std::vector<Input> ReadTensors(const fs::path& data_set, std::string_view prefix,
                               std::vector<Port> ports) {
  std::ranges::stable_partition(ports, [](const Port& port) { return !port.has_default; });
  std::vector<Input> tensors;
  for (const fs::path& path : Numbered(data_set, prefix)) {
    Value value = ReadTensor(path);
    std::string name(value.view().name());
    if (std::ranges::find(ports, name, &Port::name) == ports.end()) {
      Require(tensors.size() < ports.size(), "the model has no place for ",
              path.filename().native());
      name = ports[tensors.size()].name;
    }
    tensors.push_back({name, std::move(value)});
  }
  return tensors;
}

void RunDataSets(const Session& session, const fs::path& folder, const Arguments& arguments) {
  const std::vector<fs::path> data_sets = Numbered(folder, "test_data_set_");
  Require(!data_sets.empty(), "there is no test_data_set_0");
  for (const fs::path& data_set : data_sets) {
    const std::vector<Input> expected = ReadTensors(data_set, "output_", session.outputs());
    Require(!expected.empty(), data_set.filename().native(), " has no expected output");
    std::vector<Output> wanted;
    wanted.reserve(expected.size());
    for (const Input& output : expected) wanted.push_back({output.name});
    const std::vector<Value> actual =
        session.Run(ReadTensors(data_set, "input_", session.inputs()), wanted);
    for (size_t i = 0; i < actual.size(); ++i) {
      Compare(Text(data_set.filename().native(), ": the output \"", expected[i].name, "\""),
              actual[i], expected[i].value, arguments.tolerance);
    }
  }
}

struct Outcome {
  std::string status;
  std::string reason{};
};

// A model that is refused at load as unsupported is skipped. Anything else that goes wrong fails.
Outcome RunCase(const fs::path& folder, const Arguments& arguments) {
  bool loaded = false;
  try {
    const Session session(folder / "model.onnx", arguments.session);
    loaded = true;
    RunDataSets(session, folder, arguments);
    return {"passed"};
  } catch (const Error& error) {
    return {error.code() == TENON_UNSUPPORTED && !loaded ? "skipped" : "failed", error.what()};
  } catch (const fs::filesystem_error& error) {
    return {"failed", error.what()};
  }
}

}  // namespace

int Verify(const Arguments& arguments) {
  const std::set<fs::path> cases = FindCases(arguments.cases);
  Require(!cases.empty(), "found no case: no folder there has a model.onnx");
  std::map<std::string, int> counts;
  Json results = Json::array();
  for (const fs::path& folder : cases) {
    const auto [status, reason] = RunCase(folder, arguments);
    ++counts[status];
    results.push_back({{"case", folder.native()}, {"status", status}, {"reason", reason}});
    if (arguments.json || status == "passed") continue;
    std::cout << (status == "failed" ? Text("FAIL ", folder.native(), ": ") : "SKIP ") << reason
              << '\n'
              << std::flush;
  }
  const int passed = counts["passed"];
  const int failed = counts["failed"];
  const int skipped = counts["skipped"];
  std::cout << (arguments.json
                    ? Dump({{"cases", results},
                            {"passed", passed},
                            {"failed", failed},
                            {"skipped", skipped}})
                    : Text(passed, " passed, ", failed, " failed, ", skipped, " skipped\n"));
  return failed == 0 && passed > 0 ? 0 : 1;
}

}  // namespace tenon::cli
