#include "tools/cli/reduce/check.h"

#include <iostream>

#include "tools/cli/common/files.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/formats/npy.h"
#include "tools/cli/formats/npz.h"
#include "tools/cli/common/outputs.h"

namespace tenon::cli {

namespace fs = std::filesystem;

void CheckAgainstFullBuild(const fs::path& model, Command runner, const fs::path& scratch,
                           const Arguments& arguments) {
  const Session session(model, arguments.session);
  InputFiles given(session, arguments.inputs, {.archive = InputsFromNpz});
  MakeUpInputs(session, given.inputs());
  const std::vector<Value> expected = given.Run();

  CreateFolder(scratch);
  runner.insert(runner.end(), {fs::absolute(model), "-o", scratch});
  if (arguments.session.allow_newer_opsets) runner.emplace_back("--allow-newer-opsets");
  for (const Input& input : given.inputs()) {
    const fs::path file = scratch / Text("input_", runner.size(), ".npy");
    WriteFiles({{file, FormatNpy(input.value)}});
    runner.insert(runner.end(), {"-i", Text(input.name, "=", file.native())});
  }
  if (!Execute(runner, scratch / "log")) {
    Fail(TENON_UNSUPPORTED, "the reduced build cannot run the model:\n", ReadFile(scratch / "log"));
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    Compare(Text(model.native(), ": in the reduced build, the output \"", session.outputs()[i].name,
                 "\""),
            ReadTensor(OutputFile(scratch, i)), expected[i], arguments.tolerance);
  }
  fs::remove_all(scratch);
  std::cout << model.native() << ": the outputs match the full build's\n";
}

}  // namespace tenon::cli
