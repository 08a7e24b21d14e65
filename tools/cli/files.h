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

// Writes all the files under temporary names first, so that a failure leaves none half written.
void WriteFiles(const std::vector<std::pair<std::filesystem::path, std::string>>& files);

}  // namespace tenon::cli
