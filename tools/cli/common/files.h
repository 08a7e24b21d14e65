// Reading and writing whole files.

#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace tenon::cli {

std::string ReadFile(const std::filesystem::path& path);

// Returns nothing if the file cannot be read.
std::string ReadStartOfFile(const std::filesystem::path& path, size_t most_bytes);

// Throws if `output` is the same file as `model`, so that a command cannot overwrite the model.
void RequireOtherFile(const std::filesystem::path& output, const std::filesystem::path& model);

// Creates the folder and any missing parents.
void CreateFolder(const std::filesystem::path& folder);

// Writes pairs of a path and its contents. All files are written under temporary names and then
// renamed, so that a failure or a signal leaves none half written. If a path is a symbolic link,
// its target is replaced. A pipe or a device is written in place. The `obsolete` files are removed
// right after the renames, while signals are still deferred.
void WriteFiles(const std::vector<std::pair<std::filesystem::path, std::string>>& files,
                const std::vector<std::filesystem::path>& obsolete = {});

// Throws if anything that was printed could not be written, for example because the disk is full.
void FlushStandardOutput();

}  // namespace tenon::cli
