#include "providers/cpu/elementwise/number_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string_view>
#include <type_traits>

namespace tenon::cpu {
namespace {

template <class T>
bool Parse(std::string_view text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

// Left to itself, to_chars takes the shorter notation, which for 100000 is 1e+05. The range without
// an exponent is ONNX Runtime's.
template <class T>
char* Write(char* first, char* last, T number) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::abs(number) >= static_cast<T>(1e-4) && std::abs(number) < 1e8) {
      return std::to_chars(first, last, number, std::chars_format::fixed).ptr;
    }
  }
  return std::to_chars(first, last, number).ptr;
}

std::string_view Bare(std::string_view text) {
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text.substr(std::min(text.find_first_not_of(" +"), text.size()));
}

}  // namespace

void FormatNumbers(const Context& context, TensorView numbers, TensorView strings) {
  constexpr int64_t kLongest = 32;
  char* next = context.Scratch<char>(numbers.count() * kLongest);
  const auto write = [&](auto number) {
    const char* start = next;
    next = Write(next, next + kLongest, number);
    return std::string_view(start, next);
  };
  const auto format = [&](int64_t i) -> std::string_view {
    if (numbers.type() == kInt64) return write(numbers.As<const int64_t>()[i]);
    if (numbers.type() == kUint64) return write(numbers.As<const uint64_t>()[i]);
    const double number = LoadNumber(numbers, i);
    if (IsInteger(numbers.type())) return write(static_cast<int64_t>(number));
    if (!std::isfinite(number)) return std::isnan(number) ? "NaN" : number > 0 ? "INF" : "-INF";
    return numbers.type() == kFloat64 ? write(number) : write(static_cast<float>(number));
  };
  int64_t i = 0;
  for (TenonString& element : strings.As<TenonString>()) {
    const std::string_view text = format(i++);
    element = {text.data(), text.size()};
  }
}

void ParseNumbers(TensorView strings, TensorView numbers, Rounding rounding) {
  for (int64_t i = 0; i < strings.count(); ++i) {
    const std::string_view text = Bare(View(strings.As<const TenonString>()[i]));
    if (numbers.type() == kInt64 && Parse(text, numbers.As<int64_t>()[i])) continue;
    if (numbers.type() == kUint64 && Parse(text, numbers.As<uint64_t>()[i])) continue;
    double number = 0;
    Require(Parse(text, number), "\"", text, "\" is no number, or is out of range");
    StoreNumber(numbers.type(), numbers.data(), i, number, rounding);
  }
}

}  // namespace tenon::cpu
