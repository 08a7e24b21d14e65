#pragma once

#include <optional>
#include <string>

#include "tenon/tenon.hpp"

namespace tenon::cli {

struct Tolerance {
  std::optional<double> relative;  // By default 1e-3.
  std::optional<double> absolute;  // By default 1e-4 of the largest expected magnitude.
  std::optional<int> steps;        // For 8- and 16-bit integers. By default 0.
  double least_absolute = 0;       // Under the default of `absolute`.
};

// Throws the first difference. NaN equals NaN. For a 16-bit float, both defaults are at least four
// of its rounding errors.
void Compare(const std::string& label, const Value& actual, const Value& expected,
             const Tolerance& tolerance);

}  // namespace tenon::cli
