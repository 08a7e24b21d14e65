// The running total of ReduceLogSumExp and LogCumSumExp.

#pragma once

#include <cmath>

#include "providers/cpu/common/exponential.h"
#include "providers/cpu/common/numbers.h"

namespace tenon::cpu {

// A sum of exponentials, kept as exp(largest) * (1 + rest). That form cannot overflow, and log1p
// preserves a small `rest`.
struct ExponentialSum {
  void Add(ExponentialSum other) {
    // The difference of two equal infinities would be NaN.
    const double gap = other.largest == largest ? 0 : other.largest - largest;
    const bool rises = gap > 0;
    const double lower = (1 + (rises ? rest : other.rest)) * ExpNotAboveZero(-std::abs(gap));
    rest = (rises ? other.rest : rest) + lower;
    largest = rises ? other.largest : largest;
  }

  double Logarithm() const { return largest + std::log1p(rest); }

  double largest = kLowest<double>;
  double rest = 0;
};

}  // namespace tenon::cpu
