#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace tenon::cli {

using Command = std::vector<std::string>;

// Runs a program, without a shell, and tells whether it succeeded. What it prints goes to `log`,
// or to the terminal if that is empty.
bool Execute(Command command, const std::filesystem::path& log = {});

// Returns what `work` returns in a fork of this process. Throws if that ends in any other way.
std::string InChildProcess(const std::function<std::string()>& work, int seconds);

}  // namespace tenon::cli
