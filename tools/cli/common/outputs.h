// Saving and summarizing a run's outputs.

#pragma once

#include <cstdio>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

// Returns FOLDER/output_INDEX.npy.
std::filesystem::path OutputFile(const std::filesystem::path& folder, size_t index);

// Writes output_0.npy, output_1.npy and so on. If an earlier run of Tenon wrote more outputs to
// this folder, the surplus files are removed.
void SaveOutputs(const std::vector<Value>& outputs, const std::filesystem::path& folder);

// What is printed about one output.
struct Summary {
  std::vector<std::pair<const char*, long double>> statistics;  // min, max, argmax and mean.
  std::vector<long double> first;           // The first elements, if they are numbers.
  std::vector<std::string_view> strings{};  // The first elements, if they are text.
};

Summary Summarize(const Value& value);
std::string FormatSummary(const std::string& name, const Value& value);

// For SessionOptions::warn.
inline void PrintWarning(void* /*user*/, const char* message) {
  std::fprintf(stderr, "warning: %s\n", message);
}

}  // namespace tenon::cli
