#include "tools/cli/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tools/cli/elements.h"

namespace tenon::cli {

void Compare(const std::string& label, const Value& actual, const Value& expected,
             const Tolerance& tolerance) {
  Require(actual.type() == expected.type() && SameShape(actual.shape(), expected.shape()), label,
          " is ", actual.type(), " ", actual.shape(), ", but should be ", expected.type(), " ",
          expected.shape());
  const size_t bytes = actual.view().bytes();
  if (bytes == 0 || std::memcmp(actual.view().data(), expected.view().data(), bytes) == 0) return;
  const std::vector<long double> found = Numbers(actual);
  const std::vector<long double> wanted = Numbers(expected);
  Require(!found.empty(), label, " has other bytes than expected");
  long double largest = 0;
  for (const long double number : wanted) {
    largest = std::isfinite(number) ? std::max(largest, std::abs(number)) : largest;
  }
  const ElementType type = actual.type();
  const bool is_float = kFloatTypes.contains(type);
  const double rounding = type == kFloat16 ? 0x1p-9 : type == kBfloat16 ? 0x1p-6 : 0;
  const double rtol = tolerance.relative.value_or(std::max(1e-3, rounding));
  const long double atol =
      tolerance.absolute
          ? *tolerance.absolute
          : std::max<long double>(std::max(1e-4, rounding) * largest, tolerance.least_absolute);
  const int steps =
      !is_float && type != kBool && Bits(type) <= 16 ? tolerance.steps.value_or(0) : 0;
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] == wanted[i] || (std::isnan(found[i]) && std::isnan(wanted[i]))) continue;
    if (std::abs(found[i] - wanted[i]) <= steps) continue;
    if (is_float && std::isfinite(wanted[i]) &&
        std::abs(found[i] - wanted[i]) <= atol + rtol * std::abs(wanted[i])) {
      continue;
    }
    Fail(TENON_INVALID_ARGUMENT, label, " has ", FormatNumber(found[i]), " at element ", i,
         ", but should have ", FormatNumber(wanted[i]));
  }
}

}  // namespace tenon::cli
