// A tensor's elements as numbers, for summaries and comparisons.

#pragma once

#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::cli {

inline constexpr TypeSet kFloatTypes = {kFloat16, kBfloat16, kFloat32, kFloat64};
inline constexpr const char* kKindNames[] = {"tensor", "sequence", "map", "none"};

// A long double holds every integer exactly. Empty for the types that C++ has no numbers for.
std::vector<long double> Numbers(const Value& value);

std::string FormatNumber(long double number);

// Such as "float32 [2, 3]" or "a sequence of 4 float32 items".
std::string Description(const Value& value);

}  // namespace tenon::cli
