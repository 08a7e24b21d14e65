// Converts a tensor's elements to numbers and values to text, for summaries and comparisons.

#pragma once

#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

inline constexpr TypeSet kFloatTypes = {kFloat16, kBfloat16, kFloat32, kFloat64};
inline constexpr const char* kKindNames[] = {"tensor", "sequence", "map", "none"};

// Returns the elements as long doubles, which hold every 64-bit integer exactly. The result is
// empty for a value that is not a tensor, and for strings, complex numbers, and the 8-bit floats
// and narrower types.
std::vector<long double> Numbers(const Value& value);

// Formats an integer in full, and any other number with six significant digits.
std::string FormatNumber(long double number);

// Returns text such as "float32 [2, 3]" or "a sequence of 4 float32 items".
std::string Description(const Value& value);

}  // namespace tenon::cli
