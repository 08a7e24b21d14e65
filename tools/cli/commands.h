// The subcommands of `tenon`, and their parsed arguments. main.cc fills in the arguments and calls
// one subcommand, which returns the exit status or throws.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"
#include "tools/cli/common/tolerance.h"

namespace tenon::cli {

// The arguments of the subcommands of `tenon reduce`.
struct ReduceArguments {
  // Models for `config`, configs for `build`, or plans for either.
  std::vector<std::filesystem::path> sources;
  std::vector<std::string> providers;
  std::vector<std::string> isas;
  std::string math;
  bool has_drop_in = false;
  std::filesystem::path toolchain;
  std::vector<std::filesystem::path> checks;  // The models given with --check.
};

// The arguments of the conformance kit, which is `tenon verify` with generated cases.
struct KitArguments {
  int count = 30;  // How many cases to generate for an operator's first element type.
  int64_t most_elements = 60'000;  // The limit for a case's first operand.
  uint64_t seed = 0;
  std::vector<std::string> patterns;              // Globs that select cases by name; empty for all.
  std::filesystem::path folder = "failed_cases";  // Where cases are saved.
  bool saves_all = false;                         // Whether every case is saved, not only failures.
};

struct Arguments {
  std::filesystem::path model;
  SessionOptions session;
  std::vector<std::string> inputs;  // NAME=FILE or FILE.npz
  bool json = false;

  std::filesystem::path output;  // The argument of -o or --html.
  double timeout = 0;            // The seconds that `tenon run` may take; 0 for no limit.

  // For `tenon bench`.
  double seconds = 2;
  std::optional<int> runs;
  std::filesystem::path trace;

  // For `tenon compare`.
  bool isolates = false;  // Whether each node gets the trusted side's inputs.

  // For `tenon verify`. The tolerance also serves `tenon compare` and `tenon reduce build --check`.
  std::vector<std::filesystem::path> cases;
  Tolerance tolerance;
  bool fixes_shapes = false;  // Whether every size is known when a case's model loads.
  KitArguments kit;

  ReduceArguments reduce;
};

int Run(const Arguments& arguments);
int CompilePlan(const Arguments& arguments);
int Bench(const Arguments& arguments);
int Inspect(const Arguments& arguments);
int CompareProviders(const Arguments& arguments);
int Verify(const Arguments& arguments);
int Providers(const Arguments& arguments);
int ReduceConfig(const Arguments& arguments);
int ReduceFetch(const Arguments& arguments);
int ReduceBuild(const Arguments& arguments);

}  // namespace tenon::cli
