// The subcommands of `tenon`. Each returns the exit status, or throws.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"
#include "tools/cli/common/tolerance.h"

namespace tenon::cli {

struct ReduceArguments {
  std::vector<std::filesystem::path> sources;  // Models or configs.
  std::vector<std::string> providers;
  std::vector<std::string> isas;
  std::filesystem::path toolchain;
  std::vector<std::filesystem::path> checks;
};

struct KitArguments {
  int count = 30;
  int64_t most_elements = 60'000;
  uint64_t seed = 0;
  std::vector<std::string> patterns;  // Of the names of the cases to run; empty for all.
  std::filesystem::path folder = "failed_cases";
  bool saves_all = false;
};

struct Arguments {
  std::filesystem::path model;
  SessionOptions session;
  std::vector<std::string> inputs;  // NAME=FILE or FILE.npz
  bool json = false;

  std::filesystem::path output;
  double timeout = 0;

  double seconds = 2;
  std::optional<int> runs;
  std::filesystem::path trace;

  std::vector<std::filesystem::path> cases;
  Tolerance tolerance;
  KitArguments kit;

  ReduceArguments reduce;
};

int Run(const Arguments& arguments);
int Bench(const Arguments& arguments);
int Inspect(const Arguments& arguments);
int CompareProviders(const Arguments& arguments);
int Verify(const Arguments& arguments);
int Providers(const Arguments& arguments);
int ReduceConfig(const Arguments& arguments);
int ReduceBuild(const Arguments& arguments);

}  // namespace tenon::cli
