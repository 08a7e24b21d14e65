#include "op_reduction/text.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <ranges>
#include <utility>

namespace tenon::reduction {
namespace {

constexpr size_t kLongestWord = 60;

// Levenshtein's distance.
size_t Edits(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 0; i < b.size(); ++i) {
      const size_t changed = diagonal + (std::tolower(letter) == std::tolower(b[i]) ? 0 : 1);
      diagonal = std::exchange(row[i + 1], std::min({changed, row[i] + 1, row[i + 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\f\v\x1a";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (const auto range : std::views::split(text, separator)) {
    const std::string_view part = Trim({range.begin(), range.end()});
    if (!part.empty()) parts.push_back(part);
  }
  return parts;
}

std::string Quote(std::string_view text) {
  std::string quoted = "\"";
  return quoted.append(text.substr(0, kLongestWord))
      .append(text.size() > kLongestWord ? "...\"" : "\"");
}

Neighbour Nearest(std::string_view word, std::span<const std::string_view> names) {
  Neighbour nearest = {"", SIZE_MAX};
  for (const std::string_view name : names) {
    const size_t edits = Edits(word.substr(0, kLongestWord), name);
    if (edits < nearest.edits) nearest = {name, edits};
  }
  return nearest;
}

}  // namespace tenon::reduction
