#include "tools/cli/verify/run_case.h"

#include <algorithm>

#include "tools/cli/common/files.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/common/made_up_inputs.h"
#include "tools/cli/common/reporting.h"
#include "tools/cli/common/subprocess.h"
#include "tools/cli/formats/containers.h"
#include "tools/cli/verify/guarded_run.h"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kSecondsForACase = 600;

// Returns the folder's entries whose names start with `prefix`, in the order of the numbers after
// it.
std::vector<fs::path> NumberedEntries(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().native().starts_with(prefix)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths, {},
                    [](const fs::path& path) { return std::pair(path.native().size(), path); });
  return paths;
}

// Reads a data set's inputs or outputs. Each tensor is matched to the port with its name, or else
// to the port at its position, where ports without a default come first.
std::vector<Input> ReadTensors(const fs::path& data_set, std::string_view prefix,
                               std::vector<Port> ports) {
  std::ranges::stable_partition(ports, [](const Port& port) { return !port.has_default; });
  std::vector<Input> tensors;
  for (const fs::path& path : NumberedEntries(data_set, prefix)) {
    const size_t position = tensors.size();
    Value value = position < ports.size() ? ReadValue(path, ports[position]) : ReadTensor(path);
    std::string name(value.view().name());
    if (std::ranges::find(ports, name, &Port::name) == ports.end()) {
      Require(position < ports.size(), "the model has no place for ", path.filename().native());
      name = ports[position].name;
    }
    tensors.push_back({name, std::move(value)});
  }
  return tensors;
}

// The cases in ONNX's folder `real` have no model.onnx. Their data.json names a model in the folder
// `light`, where the expected output lies too. Returns that model, or nullopt for an ordinary case.
std::optional<fs::path> LightModel(const fs::path& folder) {
  if (fs::exists(folder / "model.onnx")) return {};
  const Json description = Json::parse(ReadFile(folder / "data.json"));
  return folder / "../../light" / fs::path(description.at("url").get<std::string>()).filename();
}

// A light model has no input files. Its expected output is for inputs that rise evenly from 0 to 1.
void RunLightModel(const Session& session, const fs::path& model, const Tolerance& tolerance,
                   const TenonRunOptions& options) {
  std::vector<Input> inputs;
  MakeUpInputs(session, inputs);
  for (const Input& input : inputs) {
    const std::span<float> ramp = input.value.As<float>();
    for (size_t i = 0; i < ramp.size(); ++i) {
      ramp[i] = static_cast<float>(static_cast<double>(i) / static_cast<double>(ramp.size()));
    }
  }
  const std::vector<Input> expected =
      ReadTensors(model.parent_path(), Text(model.stem().native(), "_output_"), session.outputs());
  Require(!expected.empty(), "there is no expected output");
  CheckRuns(session, inputs, expected, tolerance, options);
}

void RunDataSets(const Session& session, const fs::path& folder, const Tolerance& tolerance,
                 const TenonRunOptions& options) {
  const std::vector<fs::path> data_sets = NumberedEntries(folder, "test_data_set_");
  Require(!data_sets.empty(), "there is no test_data_set_0");
  for (const fs::path& data_set : data_sets) {
    try {
      const std::vector<Input> expected = ReadTensors(data_set, "output_", session.outputs());
      Require(!expected.empty(), "there is no expected output");
      CheckRuns(session, ReadTensors(data_set, "input_", session.inputs()), expected, tolerance,
                options);
    } catch (const Error& error) {
      Fail(error.code(), data_set.filename().native(), ": ", error.what());
    }
  }
}

Outcome RunInThisProcess(const fs::path& folder, const SessionOptions& options,
                         const Tolerance& tolerance) {
  Outcome outcome = {"passed"};
  std::optional<Session> session;
  std::set<size_t> ran;
  const TenonRunOptions watch = {
      .size = sizeof(TenonRunOptions),
      .on_step = [](void* user, size_t step, int64_t,
                    int64_t) { static_cast<std::set<size_t>*>(user)->insert(step); },
      .user = &ran};
  try {
    if (const std::optional<fs::path> light = LightModel(folder)) {
      RunLightModel(session.emplace(*light, options), *light, tolerance, watch);
    } else {
      RunDataSets(session.emplace(folder / "model.onnx", options), folder, tolerance, watch);
    }
  } catch (const Error& error) {
    outcome = {error.code() == TENON_UNSUPPORTED && !session ? "skipped" : "failed", error.what()};
  } catch (const std::exception& error) {
    outcome = {"failed", error.what()};
  }
  if (!session) return outcome;
  for (const size_t index : ran) {
    const TenonStep& step = *TenonSessionStep(session->get(), index);
    if (*step.provider != '\0') outcome.providers.insert(step.provider);
    if (step.refusal_count > 0 && outcome.refusals.empty()) {
      outcome.refusals = Text(", which declined ", OperatorOf(step), ": ", step.refusals[0].value);
    }
  }
  return outcome;
}

}  // namespace

// A session starts its providers before it parses the model. So if opening an empty model fails
// only because the model is invalid, the providers have started.
void RequireProvidersStart(const SessionOptions& options) {
  const auto start = [&]() -> std::string {
    try {
      const Session session(std::span<const std::byte>(), options);
    } catch (const Error& error) {
      if (error.code() != TENON_INVALID_MODEL) return error.what();
    }
    return "started";
  };
  const std::string answer = InChildProcess(start, kSecondsForACase);
  if (answer != "started") Fail(TENON_PROVIDER_ERROR, answer);
}

Outcome RunCase(const fs::path& folder, const SessionOptions& options, const Tolerance& tolerance) {
  const auto run = [&] {
    const auto [status, reason, providers, refusals] = RunInThisProcess(folder, options, tolerance);
    return Dump(Json::array({status, reason, providers, refusals}));
  };
  try {
    const Json result = Json::parse(InChildProcess(run, kSecondsForACase));
    return {result[0], result[1], result[2], result[3]};
  } catch (const Error& error) {
    return {"failed", error.what()};
  }
}

}  // namespace tenon::cli
