#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tenon::cli {

using Command = std::vector<std::string>;

// Runs a program, without a shell, and tells whether it succeeded. What it prints goes to `log`,
// or to the terminal if that is empty.
bool Execute(Command command, const std::filesystem::path& log = {});

}  // namespace tenon::cli
