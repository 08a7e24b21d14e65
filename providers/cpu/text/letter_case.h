// Upper and lower case for all of Unicode, from the system's tables.

#pragma once

#include <string>
#include <string_view>

namespace tenon::cpu {

// Maps each letter by itself, whatever the language. Throws if the text is not UTF-8.
std::string InUnicodeCase(std::string_view text, bool is_upper);

}  // namespace tenon::cpu
