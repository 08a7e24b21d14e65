// NumPy's .npy format.

#pragma once

#include <string>
#include <string_view>

#include "tenon/tenon.hpp"

namespace tenon::cli {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr std::string_view kZipMagic = "PK";  // Of an .npz file.

// Accepts both byte orders and both axis orders.
Value ParseNpy(std::string_view bytes);

std::string FormatNpy(const Value& value);

// Whether FormatNpy made the file that starts with these bytes. It spells its header as NumPy and
// the libraries that follow NumPy do not: with "(2, 3, )}" for their "(2, 3), }".
bool HasOwnNpyHeader(std::string_view start);
inline constexpr size_t kLongestOwnNpyHeader = 512;

}  // namespace tenon::cli
