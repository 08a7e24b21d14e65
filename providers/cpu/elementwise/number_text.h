// Numbers as strings, for Cast.

#pragma once

#include "providers/cpu/common/number_formats.h"

namespace tenon::cpu {

// The fewest digits that read back the same, or NaN, INF or -INF. Only a very large or very small
// number gets an exponent.
void FormatNumbers(const Context& context, TensorView numbers, TensorView strings);
// Refuses a string that is no number.
void ParseNumbers(TensorView strings, TensorView numbers, Rounding rounding);

}  // namespace tenon::cpu
