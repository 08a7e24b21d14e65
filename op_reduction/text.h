// Words in configs and tables.

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::reduction {

std::string_view Trim(std::string_view text);

// The parts that are not blank, trimmed.
std::vector<std::string_view> Split(std::string_view text, char separator);

// For a message: in quotes, and cut short if it is long.
std::string Quote(std::string_view text);

struct Neighbour {
  std::string_view name;
  size_t edits;  // Not counting changes of case.
};

Neighbour Nearest(std::string_view word, std::span<const std::string_view> names);

}  // namespace tenon::reduction
