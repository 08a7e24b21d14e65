// Reading and writing whole files.

#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace tenon::cli {

std::string ReadFile(const std::filesystem::path& path);

// With its parents.
void CreateFolder(const std::filesystem::path& folder);

// Writes all the files under temporary names first, so that a failure leaves none half written.
void WriteFiles(const std::vector<std::pair<std::filesystem::path, std::string>>& files);

}  // namespace tenon::cli
