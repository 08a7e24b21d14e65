// A model's inputs, from files or made up.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

// Reads a .npy or TensorProto file.
Value ReadTensor(const std::filesystem::path& path);

// Each assignment is NAME=FILE.
std::vector<Input> ReadInputs(const Session& session, const std::vector<std::string>& assignments);

// Adds the required inputs that are missing: random floats, and ones of any other type. A free
// dimension becomes 1 on the first axis and 128 on the others.
void MakeUpInputs(const Session& session, std::vector<Input>& inputs);

}  // namespace tenon::cli
