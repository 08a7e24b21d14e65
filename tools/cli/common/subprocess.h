// Running other programs, and running a function in a child process.

#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace tenon::cli {

using Command = std::vector<std::string>;

// Runs a program without a shell, and returns whether it succeeded. The program's output goes to
// the file `log`, or to the terminal if `log` is empty.
bool Execute(Command command, const std::filesystem::path& log = {});

// Calls `work` in a fork of this process and returns its result, which must not be empty. Throws if
// the child crashes, exits early, or takes longer than `seconds`.
std::string InChildProcess(const std::function<std::string()>& work, int seconds);

}  // namespace tenon::cli
