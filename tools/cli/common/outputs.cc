#include "tools/cli/common/outputs.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <ranges>

#include "tools/cli/common/elements.h"
#include "tools/cli/common/files.h"
#include "tools/cli/formats/npy.h"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOutputPrefix = "output_";

// Finds the files output_N.npy with N >= `first` that Tenon wrote earlier. Symbolic links and files
// with another program's .npy header belong to the user, and are left out.
std::vector<fs::path> EarlierOutputs(const fs::path& folder, size_t first) {
  std::vector<fs::path> found;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    const std::string name = Utf8(entry.path().filename());
    if (!name.starts_with(kOutputPrefix)) continue;
    size_t index = 0;
    std::from_chars(name.data() + kOutputPrefix.size(), name.data() + name.size(), index);
    if (index < first || name != Utf8(OutputFile("", index))) continue;
    if (entry.is_symlink() || !entry.is_regular_file()) continue;
    if (HasOwnNpyHeader(ReadStartOfFile(entry.path(), kLongestOwnNpyHeader))) {
      found.push_back(entry.path());
    }
  }
  return found;
}

}  // namespace

fs::path OutputFile(const fs::path& folder, size_t index) {
  return folder / Text(kOutputPrefix, index, ".npy");
}

void SaveOutputs(const std::vector<Value>& outputs, const fs::path& folder) {
  std::vector<std::pair<fs::path, std::string>> files;
  files.reserve(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    files.emplace_back(OutputFile(folder, i), FormatNpy(outputs[i]));
  }
  CreateFolder(folder);
  WriteFiles(files, EarlierOutputs(folder, outputs.size()));
}

Summary Summarize(const Value& value) {
  constexpr size_t kShownElements = 8;
  if (value.kind() == TENON_KIND_TENSOR && value.type() == kString) {
    Summary summary;
    for (const TenonString text : value.As<TenonString>() | std::views::take(kShownElements)) {
      summary.strings.push_back(View(text));
    }
    return summary;
  }
  const std::vector<long double> numbers = Numbers(value);
  if (numbers.empty()) return {};
  const auto largest = std::ranges::max_element(numbers);
  return {{{"min", std::ranges::min(numbers)},
           {"max", *largest},
           {"argmax", largest - numbers.begin()},
           {"mean", std::accumulate(numbers.begin(), numbers.end(), 0.0L) / numbers.size()}},
          {numbers.begin(), numbers.begin() + std::min(numbers.size(), kShownElements)}};
}

std::string FormatSummary(const std::string& name, const Value& value) {
  const auto [statistics, first, strings] = Summarize(value);
  std::string text = Text(name, ": ", Description(value));
  for (const auto& [key, number] : statistics) text += Text("  ", key, " ", FormatNumber(number));
  text += "\n ";
  for (const long double number : first) text += Text(" ", FormatNumber(number));
  for (const std::string_view string : strings) text += Text(" \"", string, "\"");
  const auto shown = std::ssize(first) + std::ssize(strings);
  return text += shown > 0 && shown < value.view().count() ? " ...\n" : "\n";
}

}  // namespace tenon::cli
