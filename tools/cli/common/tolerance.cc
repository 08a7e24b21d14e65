#include "tools/cli/common/tolerance.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tools/cli/common/elements.h"

namespace tenon::cli {

void Compare(const std::string& label, const Value& actual, const Value& expected,
             const Tolerance& tolerance) {
  if (actual.kind() == TENON_KIND_NONE && expected.kind() == TENON_KIND_NONE) return;
  Require(actual.kind() == expected.kind() && actual.type() == expected.type() &&
              SameShape(actual.shape(), expected.shape()),
          label, " is ", Description(actual), ", but should be ", Description(expected));
  if (actual.kind() != TENON_KIND_TENSOR) {
    const std::vector<Value> items = expected.Items();
    size_t i = 0;
    for (const Value& item : actual.Items()) {
      Compare(Text("item ", i, " of ", label), item, items[i], tolerance);
      ++i;
    }
    return;
  }
  if (actual.type() == kString) {
    const std::span<const TenonString> found = actual.As<const TenonString>();
    const auto [one, other] =
        std::ranges::mismatch(found, expected.As<const TenonString>(), {}, View, View);
    if (one == found.end()) return;
    Fail(TENON_INVALID_ARGUMENT, label, " has \"", View(*one), "\" at element ",
         one - found.begin(), ", but should have \"", View(*other), "\"");
  }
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
