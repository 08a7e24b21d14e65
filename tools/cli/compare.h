#pragma once

#include <optional>
#include <string>

#include "tenon/tenon.hpp"

namespace tenon::cli {

struct Tolerance {
  double relative = 1e-3;
  std::optional<double> absolute;  // By default, 1e-4 of the largest expected magnitude.
};

// Throws the first difference. Only floats have a tolerance, and NaN equals NaN.
void Compare(const std::string& label, const Value& actual, const Value& expected,
             const Tolerance& tolerance);

}  // namespace tenon::cli
