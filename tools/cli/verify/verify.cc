// `tenon verify`: checks a provider against test cases. The cases come from folders in ONNX's test
// layout, or, if no folder is given, from the generators of the conformance kit in
// tools/conformance. A generated case is written in that same layout and run from there, so a case
// that was saved after a failure fails in the same way when it is run again.

#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "tools/cli/commands.h"
#include "tools/cli/common/files.h"
#include "tools/cli/verify/in_child.h"
#include "tools/cli/verify/report.h"
#include "tools/cli/verify/run_case.h"
#include "tools/conformance/suite.h"
#include "tools/conformance/write_onnx.h"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;
using conformance::Case;
using conformance::Plan;

// Returns every folder under the roots that holds a case.
std::set<fs::path> FindCases(const std::vector<fs::path>& roots) {
  std::set<fs::path> cases;
  for (const fs::path& root : roots) {
    if (!fs::is_directory(root)) Fail(TENON_FILE_ERROR, root.native(), ": there is no such folder");
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(root, fs::directory_options::follow_directory_symlink)) {
      const fs::path folder = entry.path().parent_path();
      const bool names_light_model =
          entry.path().filename() == "data.json" && fs::is_directory(folder / "../../light");
      if (entry.path().filename() == "model.onnx" || names_light_model) cases.insert(folder);
    }
  }
  return cases;
}

CaseOptions OptionsOf(const Arguments& arguments, const Report& report) {
  return {arguments.session, arguments.tolerance,
          report.provider() != nullptr ? report.provider()->name : "", arguments.fixes_shapes};
}

int VerifyFolders(const Arguments& arguments) {
  const std::set<fs::path> cases = FindCases(arguments.cases);
  Require(!cases.empty(), "found no case: no folder there has a model.onnx");
  Report report(arguments);
  for (const fs::path& folder : cases) {
    Outcome outcome = RunCaseInChild(folder, OptionsOf(arguments, report));
    if (!arguments.session.fallback) report.SkipUnlessItRan(outcome);
    report.Add(folder, folder, outcome);
  }
  return report.Finish();
}

void WriteCase(const std::vector<Case>& data_sets, const fs::path& folder) {
  fs::remove_all(folder);
  std::vector<std::pair<fs::path, std::string>> files;
  for (size_t set = 0; set < data_sets.size(); ++set) {
    const fs::path inner = folder / Text("test_data_set_", set);
    CreateFolder(inner);
    const auto add = [&](std::string_view prefix, const std::vector<Input>& tensors) {
      for (size_t i = 0; i < tensors.size(); ++i) {
        files.emplace_back(inner / Text(prefix, i, ".pb"),
                           conformance::SerializeTensor(tensors[i]));
      }
    };
    add("input_", data_sets[set].inputs);
    add("output_", data_sets[set].outputs);
  }
  files.emplace_back(folder / "model.onnx", SerializeModel(data_sets[0]));
  WriteFiles(files);
}

std::vector<Plan> SelectPlans(std::vector<Plan> plans, const std::vector<std::string>& patterns) {
  if (patterns.empty()) return plans;
  std::erase_if(plans, [&](const Plan& plan) {
    return std::ranges::none_of(patterns, [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), plan.name.c_str(), 0) == 0;
    });
  });
  Require(!plans.empty(), "--only matches no case; their names are like Relu_float32_0");
  return plans;
}

int VerifyGenerated(const Arguments& arguments) {
  Report report(arguments);
  CaseOptions options = OptionsOf(arguments, report);
  if (!options.session.cache_folder) options.session.cache_folder = "";
  // A generated model declares its fixed shapes itself.
  options.fixes_shapes = false;
  // The default absolute tolerance scales with the largest expected value. That is too strict when
  // the only result is near zero, since it still carries the rounding errors of inputs up to 4.
  options.tolerance.least_absolute = 1e-6;
  std::string scratch = fs::temp_directory_path() / "tenon-verify-XXXXXX";
  if (mkdtemp(scratch.data()) == nullptr) Fail(TENON_FILE_ERROR, "cannot create ", scratch);
  const absl::Cleanup remove_scratch = [&] {
    std::error_code ignored;
    fs::remove_all(scratch, ignored);
  };

  const KitArguments& kit = arguments.kit;
  std::set<std::string> statuses_with_free_sizes;
  for (const Plan& plan :
       SelectPlans(conformance::PlanSuite(*report.provider(), kit.count, kit.seed), kit.patterns)) {
    const std::string group = Text(plan.subject, " ", plan.type);
    std::vector<Case> data_sets;
    try {
      data_sets = Generate(plan, kit.most_elements, arguments.fixes_shapes);
    } catch (const Error& error) {
      if (error.code() != TENON_UNSUPPORTED) Fail(error.code(), plan.name, ": ", error.what());
      report.Add(plan.subject, group, {"skipped", error.what()});
      continue;
    }
    WriteCase(data_sets, fs::path(scratch) / "case");
    options.tolerance.steps = arguments.tolerance.steps.value_or(plan.is_quantized ? 1 : 0);
    Outcome outcome = RunCaseInChild(fs::path(scratch) / "case", options);
    report.SkipUnlessItRan(outcome);
    if (data_sets[0].has_free_sizes) statuses_with_free_sizes.insert(outcome.status);
    const bool is_new_failure = outcome.status == "failed" && report.IsNew(group, outcome);
    if (is_new_failure || kit.saves_all) WriteCase(data_sets, kit.folder / plan.name);
    report.Add(plan.name, group, outcome, is_new_failure ? kit.folder / plan.name : fs::path());
  }
  return report.Finish(statuses_with_free_sizes == std::set<std::string>{"skipped"}
                           ? "No case with free sizes ran. If the provider needs static shapes, "
                             "add --fixed-shapes.\n"
                           : "");
}

}  // namespace

int Verify(const Arguments& arguments) {
  return arguments.cases.empty() ? VerifyGenerated(arguments) : VerifyFolders(arguments);
}

}  // namespace tenon::cli
