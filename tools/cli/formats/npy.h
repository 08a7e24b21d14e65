// Reads and writes NumPy's .npy format.

#pragma once

#include <string>
#include <string_view>

#include "tenon/tenon.hpp"

namespace tenon::cli {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr std::string_view kZipMagic = "PK";  // The first bytes of an .npz file.

// Parses the contents of a file. It may be little- or big-endian, and in C or Fortran order.
Value ParseNpy(std::string_view bytes);

std::string FormatNpy(const Value& value);

// Returns whether FormatNpy wrote the file that starts with these bytes, of which
// kLongestOwnNpyHeader are enough. FormatNpy ends its header with "(2, 3, )}", where NumPy and the
// libraries that imitate it write "(2, 3), }".
bool HasOwnNpyHeader(std::string_view start);
inline constexpr size_t kLongestOwnNpyHeader = 512;

}  // namespace tenon::cli
