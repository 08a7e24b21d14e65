// NumPy's .npy format.

#pragma once

#include <string>
#include <string_view>

#include "tenon/tenon.hpp"

namespace tenon::cli {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Accepts both byte orders and both axis orders.
Value ParseNpy(std::string_view bytes);

std::string FormatNpy(const Value& value);

}  // namespace tenon::cli
