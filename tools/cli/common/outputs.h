// Saving and summarizing a run's outputs.

#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

std::filesystem::path OutputFile(const std::filesystem::path& folder, size_t index);
// Also removes the further outputs that Tenon has written there in an earlier run.
void SaveOutputs(const std::vector<Value>& outputs, const std::filesystem::path& folder);

struct Summary {
  std::vector<std::pair<const char*, long double>> statistics;
  std::vector<long double> first;
  std::vector<std::string_view> strings{};  // The first elements, if they are text.
};

Summary Summarize(const Value& value);
std::string FormatSummary(const std::string& name, const Value& value);

}  // namespace tenon::cli
