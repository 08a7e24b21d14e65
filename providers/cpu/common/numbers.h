// Scalar conversions and comparisons that are defined for every input, including NaN.

#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace tenon::cpu {

// Converts as static_cast does, except that a float beyond the range of 64-bit integers saturates
// to that range, and NaN becomes 0.
template <class To, class From>
To ConvertNumber(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Wide = std::conditional_t<std::is_same_v<To, uint64_t>, uint64_t, int64_t>;
    using Limits = std::numeric_limits<Wide>;
    if (value >= static_cast<From>(Limits::max())) return static_cast<To>(Limits::max());
    if (value > static_cast<From>(Limits::min())) return static_cast<To>(static_cast<Wide>(value));
    return std::isnan(value) ? 0 : static_cast<To>(Limits::min());
  } else {
    return static_cast<To>(value);
  }
}

template <class T>
bool IsNan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

// A maximum and a minimum that return NaN if either operand is NaN.
inline constexpr auto kLarger = []<class T>(T a, T b) { return a > b || IsNan(a) ? a : b; };
inline constexpr auto kSmaller = []<class T>(T a, T b) { return a < b || IsNan(a) ? a : b; };

// The highest and the lowest value of a type. For floats they are the infinities.
template <class T>
inline constexpr T kHighest = std::is_floating_point_v<T> ? std::numeric_limits<T>::infinity()
                                                          : std::numeric_limits<T>::max();
template <class T>
inline constexpr T kLowest =
    std::is_floating_point_v<T> ? static_cast<T>(-kHighest<T>) : std::numeric_limits<T>::min();

}  // namespace tenon::cpu
