// Reads config files, ONNX Runtime's included.

#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "core/schema/reduced_config.h"

namespace tenon::reduction {

struct Reading {
  Config config;                      // Only operators that Tenon has.
  TypeSet global_types = kEveryType;  // Already applied. Set only if there is just one file.
  std::vector<std::string> notes;     // On the operators that were replaced or passed over.
};

// Unites the files. An error or a note starts with a file's name, and a line's number if it has
// one.
Reading ReadConfigs(std::span<const std::filesystem::path> paths);

}  // namespace tenon::reduction
