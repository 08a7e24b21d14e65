#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace tenon::core {

// Writes the parts to a file that only its owner can read, and that appears whole or not at all.
void ReplaceFile(const std::string& path, std::initializer_list<std::string_view> parts);

}  // namespace tenon::core
