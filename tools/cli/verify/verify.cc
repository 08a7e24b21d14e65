// tenon verify

#include <set>

#include "tools/cli/commands.h"
#include "tools/cli/verify/report.h"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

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

}  // namespace

int Verify(const Arguments& arguments) {
  if (arguments.cases.empty()) return VerifyGenerated(arguments);
  const std::set<fs::path> cases = FindCases(arguments.cases);
  Require(!cases.empty(), "found no case: no folder there has a model.onnx");
  Report report(arguments);
  for (const fs::path& folder : cases) {
    Outcome outcome = RunCase(folder, arguments.session, arguments.tolerance);
    if (!arguments.session.fallback) report.SkipUnlessItRan(outcome);
    report.Add(folder, folder, outcome);
  }
  return report.Finish();
}

}  // namespace tenon::cli
