// Reading and writing whole files.

#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace tenon::cli {

std::string ReadFile(const std::filesystem::path& path);

// Refuses an output that is this model.
void RequireOtherFile(const std::filesystem::path& output, const std::filesystem::path& model);

// With its parents.
void CreateFolder(const std::filesystem::path& folder);

// Writes all the files under temporary names first, so that a failure or a signal leaves none half
// written. Through a symbolic link, it replaces the target. A pipe or a device is written in place.
// The files that are `obsolete` are removed in the same step.
void WriteFiles(const std::vector<std::pair<std::filesystem::path, std::string>>& files,
                const std::vector<std::filesystem::path>& obsolete = {});

// Fails unless everything that was printed has been written, which a full disk prevents.
void FlushStandardOutput();

}  // namespace tenon::cli
