// tenon run

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>

#include "tools/cli/commands.h"
#include "tools/cli/elements.h"
#include "tools/cli/files.h"
#include "tools/cli/inputs.h"
#include "tools/cli/json.h"
#include "tools/cli/npy.h"

namespace tenon::cli {
namespace {

constexpr size_t kShownElements = 8;

void Save(const std::vector<Value>& outputs, const std::filesystem::path& folder) {
  std::vector<std::pair<std::filesystem::path, std::string>> files;
  files.reserve(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    files.emplace_back(folder / Text("output_", i, ".npy"), FormatNpy(outputs[i]));
  }
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    Fail(TENON_FILE_ERROR, folder.native(), ": cannot create the folder: ", error.message());
  }
  WriteFiles(files);
}

// Prints a summary of an output, or adds it to `report`.
void Summarize(const std::string& name, const Value& value, Json* report) {
  const std::vector<long double> numbers = Numbers(value);
  const std::span first = std::span(numbers).first(std::min(numbers.size(), kShownElements));
  std::vector<std::pair<const char*, long double>> statistics;
  if (!numbers.empty()) {
    const auto largest = std::ranges::max_element(numbers);
    statistics = {{"min", std::ranges::min(numbers)},
                  {"max", *largest},
                  {"argmax", largest - numbers.begin()},
                  {"mean", std::accumulate(numbers.begin(), numbers.end(), 0.0L) / numbers.size()}};
  }
  if (report != nullptr) {
    Json entry = {{"name", name}, {"type", Name(value.type())}, {"shape", ToJson(value.shape())}};
    for (const auto& [key, number] : statistics) entry[key] = static_cast<double>(number);
    entry["first"] = std::vector<double>(first.begin(), first.end());
    return report->push_back(entry);
  }
  std::cout << Text(name, ": ", value.type(), " ", value.shape());
  for (const auto& [key, number] : statistics) {
    std::cout << "  " << key << ' ' << FormatNumber(number);
  }
  std::cout << "\n ";
  for (const long double number : first) std::cout << ' ' << FormatNumber(number);
  std::cout << (first.size() < numbers.size() ? " ...\n" : "\n");
}

}  // namespace

int Run(const Arguments& arguments) {
  const Session session(arguments.model, arguments.session);
  const std::vector<Value> outputs = InputFiles(session, arguments.inputs).Run();
  if (!arguments.output_folder.empty()) Save(outputs, arguments.output_folder);
  Json report = Json::array();
  for (size_t i = 0; i < outputs.size(); ++i) {
    Summarize(session.outputs()[i].name, outputs[i], arguments.json ? &report : nullptr);
  }
  if (arguments.json) std::cout << Dump({{"outputs", report}});
  return 0;
}

}  // namespace tenon::cli
