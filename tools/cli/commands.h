// The subcommands of `tenon`. Each returns the exit status, or throws.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

struct Arguments {
  std::filesystem::path model;
  SessionOptions session;
  std::vector<std::string> inputs;  // NAME=FILE
  bool json = false;

  std::filesystem::path output_folder;

  double seconds = 2;
  std::optional<int> runs;
  std::filesystem::path trace;

  std::vector<std::filesystem::path> cases;
  double rtol = 1e-3;
  std::optional<double> atol;
};

int Run(const Arguments& arguments);
int Bench(const Arguments& arguments);
int Inspect(const Arguments& arguments);
int Verify(const Arguments& arguments);
int Providers(const Arguments& arguments);

}  // namespace tenon::cli
