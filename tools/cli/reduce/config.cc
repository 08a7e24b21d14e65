// `tenon reduce config`: writes the config that lists the operators and types that some models
// need.

#include <algorithm>
#include <cctype>
#include <iostream>
#include <set>

#include "op_reduction/analyze_model.h"
#include "op_reduction/analyze_plan.h"
#include "op_reduction/implied.h"
#include "tools/cli/commands.h"
#include "tools/cli/common/files.h"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

bool IsModel(const fs::directory_entry& entry) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return !entry.is_directory() && std::ranges::equal(entry.path().extension().native(),
                                                     std::string_view(".onnx"), {}, lower);
}

std::set<fs::path> FindModels(const fs::path& source) {
  if (!fs::is_directory(source)) return {source};
  std::set<fs::path> models;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(source)) {
    if (IsModel(entry)) models.insert(entry.path());
  }
  Require(!models.empty(), source.native(), ": there is no .onnx file in this folder");
  return models;
}

}  // namespace

int ReduceConfig(const Arguments& arguments) {
  reduction::Config config;
  for (const fs::path& source : arguments.reduce.sources) {
    for (const fs::path& model : FindModels(source)) {
      RequireOtherFile(arguments.output, model);
      if (reduction::IsPlanFile(model)) {
        reduction::PlanNeeds unused;
        reduction::AddPlan(model, config, unused);
        continue;
      }
      // Loading the model throws if the full build refuses it, in which case no config would help.
      const Session loaded(model, arguments.session);
      reduction::AddModel(model, config);
    }
  }
  reduction::AddRewriteResults(config);
  const std::string text = "# DOMAIN;OPSET;OPERATORS, for `tenon reduce build`\n" + config.Format();
  if (arguments.output.empty()) {
    std::cout << text;
  } else {
    WriteFiles({{arguments.output, text}});
  }
  return 0;
}

}  // namespace tenon::cli
