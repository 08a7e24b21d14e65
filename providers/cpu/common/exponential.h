// An exponential of doubles without branches or tables, so that the compiler can vectorize a plain
// loop over it; see vectorized.h.

#pragma once

#include <bit>
#include <cstdint>
#include <numbers>

namespace tenon::cpu {

// Returns exp(x) for x <= 0, within one unit in the last place. NaN gives NaN.
inline double ExpNotAboveZero(double x) {
  // Adding 1.5 * 2^52 rounds to an integer n, and leaves it in the low bits. With the exponent's
  // bias, a shift turns those into 2^(n + 64). That is normal even if the result is subnormal.
  constexpr double kShifter = 0x1.8p52 + 1023 + 64;
  const double shifted = x * std::numbers::log2e + kShifter;
  const double n = shifted - kShifter;
  // The first part of ln(2) has so few bits that its product with n is exact.
  const double r = x - n * 0x1.62e42feep-1 - n * 0x1.a39ef35793c76p-33;
  // The Taylor series of (exp(r) - 1 - r) / r^2, split into its even and odd terms.
  const double s = r * r;
  const double even =
      1. / 2 +
      s * (1. / 24 + s * (1. / 720 + s * (1. / 40320 + s * (1. / 3628800 + s * (1. / 479001600)))));
  const double odd =
      1. / 6 + s * (1. / 120 + s * (1. / 5040 + s * (1. / 362880 +
                                                     s * (1. / 39916800 + s * (1. / 6227020800)))));
  const auto power = std::bit_cast<double>(std::bit_cast<uint64_t>(shifted) << 52);
  const double scaled = (1 + (r + s * (even + r * odd))) * power;
  return (x < -746 ? 0 : scaled) * 0x1p-64;
}

}  // namespace tenon::cpu
