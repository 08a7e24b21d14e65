#include "tools/cli/verify/run_case.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "tools/cli/common/files.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/common/made_up_inputs.h"
#include "tools/cli/common/reporting.h"
#include "tools/cli/formats/containers.h"
#include "tools/cli/verify/guarded_run.h"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

// Returns the folder's entries whose names start with `prefix`, in the order of the numbers after
// it.
std::vector<fs::path> NumberedEntries(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (Utf8(entry.path().filename()).starts_with(prefix)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths, {},
                    [](const fs::path& path) { return std::pair(Utf8(path).size(), path); });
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
      Require(position < ports.size(), "the model has no place for ", Utf8(path.filename()));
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

// Runs one case in this process, and notes what the providers did with it.
class CaseRunner {
 public:
  explicit CaseRunner(CaseOptions options) : options_(std::move(options)) {
    options_.session.warn = [](void* user, const char* message) {
      static_cast<CaseRunner*>(user)->NoteWarning(message);
    };
    options_.session.warn_user = this;
  }

  Outcome Run(const fs::path& folder) {
    try {
      if (const std::optional<fs::path> light = LightModel(folder)) {
        RunLightModel(*light);
      } else {
        RunDataSets(folder);
      }
    } catch (const Error& error) {
      outcome_.status = error.code() == TENON_UNSUPPORTED && !session_ ? "skipped" : "failed";
      outcome_.reason = error.what();
    } catch (const std::exception& error) {
      outcome_.status = "failed";
      outcome_.reason = error.what();
    }
    return outcome_;
  }

 private:
  // A light model has no input files. Its expected output is for inputs that rise evenly from 0 to
  // 1.
  void RunLightModel(const fs::path& model) {
    Open(model, options_.session);
    std::vector<Input> inputs;
    MakeUpInputs(*session_, inputs);
    for (const Input& input : inputs) {
      const std::span<float> ramp = input.value.As<float>();
      for (size_t i = 0; i < ramp.size(); ++i) {
        ramp[i] = static_cast<float>(static_cast<double>(i) / static_cast<double>(ramp.size()));
      }
    }
    Check(inputs, ReadTensors(model.parent_path(), Text(Utf8(model.stem()), "_output_"),
                              session_->outputs()));
  }

  void RunDataSets(const fs::path& folder) {
    const fs::path model = folder / "model.onnx";
    if (!options_.fixes_shapes) Open(model, options_.session);
    const std::vector<Port> ports = session_ ? session_->inputs() : InputsOf(model);
    const std::vector<fs::path> data_sets = NumberedEntries(folder, "test_data_set_");
    Require(!data_sets.empty(), "there is no test_data_set_0");
    for (const fs::path& data_set : data_sets) {
      try {
        const std::vector<Input> inputs = ReadTensors(data_set, "input_", ports);
        if (options_.fixes_shapes) Open(model, WithShapesOf(inputs, options_.session));
        Check(inputs, ReadTensors(data_set, "output_", session_->outputs()));
      } catch (const Error& error) {
        Fail(error.code(), Utf8(data_set.filename()), ": ", error.what());
      }
    }
  }

  // The chosen providers may decline the model while its sizes are free, so cpu backs them up.
  std::vector<Port> InputsOf(const fs::path& model) const {
    SessionOptions plain = options_.session;
    plain.optimize = false;
    plain.fallback = true;
    plain.warn = nullptr;
    return Session(model, plain).inputs();
  }

  void Open(const fs::path& model, const SessionOptions& options) {
    session_.reset();
    commonest_reason_.clear();
    session_ = std::make_unique<Session>(model, options);
    for (const TenonStep* step : session_->steps()) {
      for (const auto& [decliner, reason] : std::span(step->refusals, step->refusal_count)) {
        if (IsUnderTest(decliner)) Note({OperatorOf(*step), reason});
      }
    }
    // A step has no refusals if the optimizer made it from declined nodes afterwards.
    if (!commonest_reason_.empty() &&
        std::ranges::count(outcome_.refusals, commonest_reason_, &Refusal::reason) == 0) {
      Note({"", commonest_reason_});
    }
  }

  void Check(const std::vector<Input>& inputs, const std::vector<Input>& expected) {
    Require(!expected.empty(), "there is no expected output");
    const auto note = [](void* user, size_t index, int64_t, int64_t) {
      CaseRunner& runner = *static_cast<CaseRunner*>(user);
      const char* provider = TenonSessionStep(runner.session_->get(), index)->provider;
      if (*provider != '\0') runner.outcome_.providers.insert(provider);
    };
    CheckRuns(*session_, inputs, expected, options_.tolerance,
              {.size = sizeof(TenonRunOptions), .on_step = note, .user = this});
  }

  // A refusal of a quantized group has some words after the provider's name.
  bool IsUnderTest(std::string_view decliner) const {
    return !options_.provider.empty() && Text(decliner, " ").starts_with(options_.provider + " ");
  }

  void Note(Refusal refusal) {
    if (std::ranges::count(outcome_.refusals, refusal) == 0) {
      outcome_.refusals.push_back(std::move(refusal));
    }
  }

  void NoteWarning(std::string_view message) {
    const std::string start = Text("provider \"", options_.provider,
                                   "\" takes no node of this model; its commonest reason is: ");
    if (message.starts_with(start)) commonest_reason_ = message.substr(start.size());
  }

  CaseOptions options_;
  std::unique_ptr<Session> session_;
  std::string commonest_reason_;  // Why the provider took no node of `session_`, if it took none.
  Outcome outcome_ = {"passed"};
};

}  // namespace

Outcome RunCase(const fs::path& folder, const CaseOptions& options) {
  return CaseRunner(options).Run(folder);
}

}  // namespace tenon::cli
