// Compares a computed value with an expected one, within a tolerance.

#pragma once

#include <optional>
#include <string>

#include "tenon/tenon.hpp"

namespace tenon::cli {

// A float matches if |actual - expected| <= absolute + relative * |expected|.
struct Tolerance {
  std::optional<double> relative;  // By default 1e-3.
  std::optional<double> absolute;  // By default 1e-4 of the largest expected magnitude.
  std::optional<int> steps;   // The allowed difference of 8- and 16-bit integers. By default 0.
  double least_absolute = 0;  // A lower bound on the default of `absolute`.
};

// Throws an error that describes the first difference and calls the value `label`. NaN matches NaN.
// For float16 and bfloat16, both default tolerances are raised to four times the unit roundoff.
void Compare(const std::string& label, const Value& actual, const Value& expected,
             const Tolerance& tolerance);

}  // namespace tenon::cli
