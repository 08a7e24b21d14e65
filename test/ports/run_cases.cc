// Runs ONNX's test cases in one process, for the targets that have no `tenon verify`. It prints a
// line for each case, with its status and the reason.
//
// Usage: run_cases LIST [PROVIDER]. Each line of the file LIST has a case's relative and absolute
// tolerance, which are negative for the kit's defaults, its steps, and its folder.

#include <algorithm>
#include <cstdio>
#include <sstream>
#include <string>

#include "tools/cli/common/entry.h"
#include "tools/cli/common/files.h"
#include "tools/cli/verify/run_case.h"

int tenon::cli::Main(int argc, char** argv) {
  if (argc < 2) return 2;
  CaseOptions options;
  if (argc > 2) options.session.providers = {ProviderChoice::Parse(argv[2])};
  std::istringstream list(ReadFile(PathOf(argv[1])));
  double relative = 0;
  double absolute = 0;
  int steps = 0;
  for (std::string folder;
       std::getline(list >> relative >> absolute >> steps >> std::ws, folder);) {
    options.tolerance = {.steps = steps, .least_absolute = 1e-6};
    if (relative >= 0) options.tolerance = {relative, absolute, steps};
    Outcome outcome = RunCase(PathOf(folder), options);
    std::ranges::replace(outcome.reason, '\n', ' ');
    std::printf("%s %s\n", outcome.status.c_str(), outcome.reason.c_str());
    std::fflush(stdout);
  }
  return 0;
}
